import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { type AppFolder, useCli } from "./support/cli.js";
import { REPOSITORY } from "./support/repository.js";
import { cleaningUp } from "./support/servers.js";

const cli = useCli();

cleaningUp.describeOneServer("lxd", "the examples", (server) => {
  /** Deploys an example, finds a second plan empty, and destroys it when the test ends. */
  async function deploy(name: string, ...flags: string[]): Promise<AppFolder> {
    const main = readFileSync(join(REPOSITORY, "examples", name, "main.ts"), "utf8");
    const app = cli.folder({ "main.ts": main }, server.sandbox.env);
    onTestFinished(async () => {
      expect(await app.run("destroy", name, "--yes", "--include-retained")).toMatchObject({ code: 0 });
    });
    expect(await app.run("deploy", "--yes", ...flags)).toMatchObject({ code: 0 });
    expect(await app.run("diff", "--exit-code", ...flags)).toMatchObject({ code: 0 });
    return app;
  }

  it("limits a container, and shares a host folder with it", async () => {
    await deploy("shared-folder", "--context", "folder=/usr/share/common-licenses");
    expect(await server.sh("box", "nproc; head -n 2 /mnt/shared/Apache-2.0")).toMatch(/^1\s+Apache License/);
    await expect(server.sh("box", "touch /mnt/shared/new")).rejects.toThrow("Read-only");
  });

  it("lets the order of profiles decide", async () => {
    const app = await deploy("stacked-profiles");
    const memoryOf = async (name: string) =>
      (await server.api("GET", `/1.0/instances/${name}`)).expanded_config["limits.memory"];
    expect([await memoryOf("batch"), await memoryOf("cron")]).toEqual(["512MiB", "128MiB"]);
    expect((await app.run("explain", "batch", "limits.memory")).stdout).toMatch(/512MiB +profile "roomy".*128MiB/s);
  });

  it("joins a gateway and a database over an internal network", async () => {
    const app = await deploy("two-networks");
    const { gateway, db } = JSON.parse((await app.run("outputs", "--raw", "addresses")).stdout);
    expect([gateway, db]).toEqual([expect.stringMatching(/^10\.150\.19\./), expect.stringMatching(/^10\.150\.20\./)]);
    expect(await server.sh("gateway", `ping -c 1 -I eth1 ${db}`)).toContain("1 packets received");
  });

  it("masks what a volume inherits from its pool", async () => {
    const app = await deploy("inherited-volume");
    expect((await app.run("diff", "--show-masked")).stdout).toMatch(
      /snapshots\.expiry.*1w.*inherited from pool "tank"/,
    );
  });
});
