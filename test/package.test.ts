import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { beforeAll, expect, it } from "vitest";
import { REPOSITORY } from "./support/cli.js";
import { usePackage } from "./support/package.js";
import { describeOneServer } from "./support/servers.js";

const { exports, devDependencies } = JSON.parse(readFileSync(join(REPOSITORY, "package.json"), "utf8"));
const ENTRY_POINTS = Object.keys(exports)
  .filter((subpath) => !subpath.endsWith(".json"))
  .map((subpath) => `lxdcdk${subpath.slice(1)}`);
const CONSUMERS = [
  { from: "tarball", type: "module" },
  { from: "git", type: undefined },
] as const;

const { root, run, write, install, tarball, repository } = usePackage();

beforeAll(async () => {
  const commit = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Copy"];
  for (const command of [["git", "init"], ["git", "add", "--all"], commit]) await run(repository, command);
  const sources = { tarball, git: `git+${pathToFileURL(join(root, repository))}` };
  await Promise.all(
    CONSUMERS.map(({ from, type }) => {
      write(from, {
        "package.json": { private: true, type },
        "tsconfig.json": { compilerOptions: { strict: true, module: "nodenext", types: ["node"] } },
        "main.ts": `import { App, Container, Stack } from "lxdcdk";
          const app = new App();
          new Container(new Stack(app, "${from}"), "from-${from}", { image: "busybox" });
          app.synth();`,
      });
      return install(from, sources[from], `@types/node@${devDependencies["@types/node"]}`);
    }),
  );
});

it.each(CONSUMERS)("has types for every entry point when installed from a $from", async ({ from }) => {
  write(from, {
    "entries.ts": ENTRY_POINTS.map((name, index) => `export * as entry${index} from "${name}";`).join("\n"),
    "mistakes.ts": `import { Engine } from "lxdcdk/engine";
      import { App, Container, Stack } from "lxdcdk";
      // @ts-expect-error
      new Container(new Stack(new App(), "shop"), "db", { imag: "busybox" });
      // @ts-expect-error
      new Engine().plan({ version: 1 });`,
  });
  expect(await run(from, [join(REPOSITORY, "node_modules/.bin/tsc"), "--noEmit"])).toBe("");
});

it("lets a program import every entry point, and nothing else", async () => {
  const names = [...ENTRY_POINTS, "lxdcdk/dist/cli.js"];
  const script = `for (const name of ${JSON.stringify(names)}) {
    console.log(await import(name).then(() => "loaded", (error) => error.code));
  }`;
  const printed = await run("tarball", ["node", "--input-type=module", "--eval", script]);
  expect(printed.trim().split("\n")).toEqual([...ENTRY_POINTS.map(() => "loaded"), "ERR_PACKAGE_PATH_NOT_EXPORTED"]);
});

describeOneServer("lxd", "the installed package", (server) => {
  it.each(CONSUMERS)("deploys with npx when installed from a $from", async ({ from, type }) => {
    const lxdcdk = (...args: string[]) => run(from, ["npx", "--no", "--", "lxdcdk", ...args], server.sandbox.env);
    const manifest = JSON.parse(readFileSync(join(root, from, "package.json"), "utf8"));
    write(from, { "package.json": { ...manifest, type } });
    await lxdcdk("deploy", "--yes");
    expect((await server.api("GET", `/1.0/instances/from-${from}`)).status).toBe("Running");

    write(from, { "package.json": { ...manifest, type: type ? undefined : "module" } });
    expect(await lxdcdk("deploy")).toContain("No changes.");
  });
});
