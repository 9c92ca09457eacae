process.on("exit", () => require("node:fs").writeFileSync("peak", String(process.resourceUsage().maxRSS)));
