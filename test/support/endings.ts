// Apps that end well or badly.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { AppFolder } from "./cli.js";

/** `before` is on line 9, and `after` on line 11. */
export const app = (before: string, after = "") => `import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import net from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { Annotations, App, Aspects, Profile, Stack } from "lxdcdk";
const app = new App();
const stack = new Stack(app, "shop");
const [a, b] = ["a", "b"].map((id) => new Profile(stack, id)), add = () => new Profile(stack, "late");
${before}
app.synth();
${after}
`;
export const forgetting = (body: string) => app(`async function build() { ${body} } build();`);
const REPLYING = `const server = net.createServer((peer) => setTimeout(() => peer.end("hi"), 50)).listen("reply.socket").unref();`;
export const LATE = /shop\/late.*main\.\w+:8.*after app\.synth\(\).*await/s;

export const hasManifest = ({ dir }: AppFolder) => existsSync(join(dir, "lxdcdk.out/manifest.json"));

export const BAD_ENDINGS: Record<string, [source: string, message: RegExp]> = {
  "adds a resource after a resolved promise": [forgetting("await null; await null; add();"), LATE],
  "adds a resource after a timer": [forgetting("await sleep(300); add();"), LATE],
  "adds a resource after reading a file": [forgetting(`await readFile("main.ts"); add();`), LATE],
  "adds a resource after an import": [forgetting(`await import("./other.ts"); add();`), LATE],
  "adds a resource in the callback of a child process": [app(`execFile("sleep", ["0.2"], add);`), LATE],
  "adds a resource in the callback of a socket": [
    app(`${REPLYING} net.connect("reply.socket").on("data", add);`),
    LATE,
  ],
  "adds a resource in the callback of a key derivation": [
    app(`(await import("node:crypto")).scrypt("a", "b", 64, add);`),
    LATE,
  ],
  "adds a resource in an interval": [app("const timer = setInterval(() => add(clearInterval(timer)), 200);"), LATE],
  "throws in a function that is not awaited": [forgetting(`throw new Error("boom");`), /main\.ts:9\n.*boom/],
  "throws there after a timer": [forgetting(`await sleep(100); throw new Error("boom");`), /main\.ts:9\n.*boom/],
  "throws in a callback": [app(`setTimeout(() => { throw new Error("boom"); }, 100);`), /main\.ts:9\n.*boom/],
  "throws while the top level waits": [app(`Promise.reject(new Error("boom")); await sleep(20);`), /boom/],
  "throws after synth": [app("", `throw new Error("boom");`), /main\.ts:11\n.*boom/],
  "never calls synth": ["export {};", /never called synth/],
  "exits before synth": [app("process.exit(0);"), /main\.ts:9\n.*process\.exit\(0\)/],
  "exits after synth": [app("", "process.exit(0);"), /main\.ts:11\n.*process\.exit\(0\)/],
  "exits through an import, and catches that": [
    app(`import { exit } from "node:process"; try { exit(); } catch {}`),
    /process\.exit\(\)/,
  ],
  "sets an exit code": [app("process.exitCode = 3;"), /exitCode to 3/],
  "sets an exit code later": [forgetting("await sleep(100); process.exitCode = 1;"), /exitCode to 1/],
  "awaits for ever at the top level": [app("", "await new Promise(() => {});"), /never ends/],
  "awaits for ever in a function": [forgetting("await new Promise(() => {}); add();"), /main\.ts:9\n.*not returned/],
  "would add a resource after a minute": [forgetting("await sleep(60_000); add();"), /main\.ts:9\n.*not returned/],
  "would do so beside the loser of a race": [
    app(
      `const nap = async () => { await sleep(1e5); }; await Promise.race([nap(), 1]); (async () => add(await nap()))();`,
    ),
    /main\.ts:9\n.*not returned/,
  ],
  "removes a resource late": [app("", `stack.node.tryRemoveChild("a");`), /shop\/a.*removed after app\.synth/s],
  "adds a dependency late": [app("", "a.node.addDependency(b);"), /shop\/a.*dependency.*after app\.synth/s],
  "adds an aspect late": [app("", "Aspects.of(app).add({ visit() {} });"), /aspect.*after app\.synth/],
  "adds an error late": [app("", `Annotations.of(b).addError("no");`), /shop\/b.*after app\.synth/s],
};
