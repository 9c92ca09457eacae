import { exec } from "node:child_process";
import { cpSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, inject, it } from "vitest";
import { parse } from "yaml";
import { useCli } from "./support/cli.js";
import { REPOSITORY } from "./support/repository.js";
import { usually } from "./support/servers.js";
import { instanceNames } from "./support/shortcuts.js";

const cli = useCli();

usually("incus").describeServers("the example of a pull request", (server) => {
  it("runs from the types to the deploy of the saved plan, and a mistyped key fails tsc", async () => {
    const folder = cli.folder({ "package.json": '{ "type": "module" }' }, server.sandbox.env);
    cpSync(join(REPOSITORY, "examples/pull-request"), folder.dir, { recursive: true });
    cpSync(join(inject("build").folder, "dist/types"), join(cli.bin, "../../dist/types"), { recursive: true });
    mkdirSync(join(folder.dir, "node_modules/.bin"), { recursive: true });
    const links = { ".bin/tsc": "typescript/bin/tsc", ".bin/tsx": "tsx/dist/cli.mjs", "@types": "@types" };
    for (const [link, target] of Object.entries(links))
      symlinkSync(join(REPOSITORY, "node_modules", target), join(folder.dir, "node_modules", link));
    symlinkSync(cli.bin, join(folder.dir, "node_modules/.bin/lxdcdk"));
    const env = { ...process.env, ...folder.env, npm_config_offline: "true" };
    const run = (command: string) => promisify(exec)(command, { cwd: folder.dir, env });

    // The other steps install packages, or talk to GitHub.
    const steps = Object.values<any>(parse(folder.read("workflow.yml")).jobs).flatMap((job) => job.steps);
    const commands: string[] = steps.flatMap((step) => (step.run?.startsWith("npx ") ? step.run : []));
    expect(commands).toHaveLength(5);
    for (const command of commands) await run(command);
    expect(folder.read("plan.md")).toContain("### Plan: 3 to create.");
    expect(await instanceNames(server)).toEqual(["prod-web1", "prod-web2", "staging-web1"]);
    if (server.flavor === "incus")
      expect(folder.read("lxdcdk-keys.d.ts")).toMatch(/\*\/\n +readonly "limits.processes"/);

    folder.write("shop.ts", folder.read("shop.ts").replace('"limits.processes"', '"user.mine": 1, "limits.procesess"'));
    await expect(run("npx tsc")).rejects.toMatchObject({ stdout: expect.stringContaining("limits.procesess") });
    expect(await cli.folder({}, server.sandbox.env).run("destroy", "prod-*", "--yes")).toMatchObject({ code: 0 });
    expect(await instanceNames(server)).toEqual(["staging-web1"]);
  });
});
