import { execFileSync } from "node:child_process";
import { beforeAll, expect, it } from "vitest";
import { type AppFolder, useCli } from "../support/cli.js";

const cli = useCli();
let folder: AppFolder;

beforeAll(async () => {
  folder = cli.folder({
    "main.ts": `import { App, Container, Stack } from "lxdcdk";
      const app = new App();
      const stack = new Stack(app, "shop");
      new Container(stack, "db");
      new Container(stack, "d $(touch ran)", { name: "other" });
      app.synth();`,
  });
  await folder.run("synth");
  folder.write("main.ts", "throw new Error('must not run');");
});

// Each calls the completion function as its shell would for a line. zsh has `compadd` only at a prompt.
const COMPLETE = {
  bash: `COMP_WORDS=(lxdcdk "$@"); COMP_CWORD=$#; _lxdcdk lxdcdk; eval "printf '%s\\n' \${COMPREPLY[*]}"`,
  zsh: 'compadd() { shift; print -rl -- "$@" }; _files() {}; words=(lxdcdk "$@"); CURRENT=$#words; _lxdcdk',
};

it.each(["bash", "zsh"] as const)("completes commands, flags, choices, stacks and paths in %s", (shell) => {
  const setUp = `lxdcdk() { "$NODE" "$BIN" "$@"; }; compdef() { :; }; eval "$(lxdcdk completion ${shell})"`;
  const env = { ...process.env, ...folder.env, NODE: process.execPath, BIN: cli.bin };
  const complete = (...words: string[]) =>
    execFileSync(shell, ["-c", `${setUp}; ${COMPLETE[shell]}`, shell, ...words], { cwd: folder.dir, env })
      .toString()
      .split("\n")
      .filter(Boolean);
  expect(complete("de")).toEqual(["deploy", "destroy"]);
  expect(complete("plan", "--ex")).toEqual(["--exit-code"]);
  expect(complete("deploy", "--on-drift", "")).toEqual(["revert", "fail"]);
  expect(complete("deploy", "")).toEqual(["shop"]);
  expect(complete("deploy", "--restart", "shop/d")).toEqual(["shop/d $(touch ran)", "shop/db"]);
  expect(complete("explain", "shop/db")).toEqual(["shop/db"]);
  expect(complete("exec", "shop/db", "--", "")).toEqual([]);
});
