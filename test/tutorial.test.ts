import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { useCli } from "./support/cli.js";
import { REPOSITORY } from "./support/repository.js";
import { cleaningUp } from "./support/servers.js";

const cli = useCli();

const plain = (text: string) => text.replace(/\d+\.\ds/g, "0.0s").trim();

cleaningUp.describeOneServer("lxd", "the manual", (server) => {
  it.each(["README.md", "docs/tutorial.md"])("shows what the commands in %s print", async (page) => {
    const text = readFileSync(join(REPOSITORY, page), "utf8").replaceAll("images:debian/12", "busybox");
    const folder = cli.folder({}, server.sandbox.env);
    const run = async ([program, ...args]: string[]) => {
      if (program === "lxc") return server.cli(...args);
      const { code, stdout, stderr } = await folder.run(...args.slice(1));
      expect(code, stderr).toBe(0);
      return stdout + stderr;
    };
    expect(text).toContain("```console");
    for (const [, language, block = ""] of text.matchAll(/^```(ts|diff|console)\n(.*?)^```/gms)) {
      const side = (sign: string) => block.match(new RegExp(`(?<=^[${sign}]).*`, "gm"))!.join("\n");
      if (language === "ts") folder.write("main.ts", block);
      else if (language === "diff") folder.write("main.ts", folder.read("main.ts").replace(side("-"), side("+")));
      else {
        for (const [command = "", ...shown] of block
          .split(/^\$ /m)
          .slice(1)
          .map((each) => each.split("\n"))) {
          const printed = plain(await run(command.split(" ")));
          // Standard output and standard error are not in order here, so each paragraph is looked for on its own.
          for (const part of shown.join("\n").split(/…|\n\n/)) expect(printed, command).toContain(plain(part));
        }
      }
    }
  });
});
