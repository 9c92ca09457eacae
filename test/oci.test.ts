import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Container, Image, Profile } from "@lxdcdk/core";
import { beforeAll, expect, it } from "vitest";
import { LOGIN, REGISTRY, startRegistry } from "./rigs/registry.js";
import { ALL_CONSENT, type Define, Deployer } from "./support/deployer.js";
import { describeIncus7 } from "./support/servers.js";
import { instanceOn } from "./support/shortcuts.js";

describeIncus7("images from an OCI registry", (server) => {
  const deployer = (name: string) => new Deployer({ env: server.sandbox.env }, name);
  beforeAll(async () => {
    const registry = await startRegistry(server);
    await registry.push("app:1", ["PATH=/bin", "DATA=/app", "MODE=debug"]);
    await registry.push("app:2", ["PATH=/bin", "DATA=/app", "MODE=debug", "PORT=80"]);
    await registry.push("tool:1", ["PATH=/bin"]);
    const folder = server.sandbox.env.INCUS_CONF!;
    const helper = `#!/bin/sh\n[ "$1 $(/bin/cat)" = "get ${REGISTRY}" ] && echo '${JSON.stringify(LOGIN)}'\n`;
    writeFileSync(join(folder, "helper"), helper, { mode: 0o755 });
    const remote = (credentials_helper: string) => ({
      addr: `https://${REGISTRY}`,
      protocol: "oci",
      credentials_helper,
    });
    const remotes = { oci: remote(join(folder, "helper")), broken: remote("/bin/false") };
    writeFileSync(join(folder, "config.yml"), JSON.stringify({ remotes }));
  });

  it("bring keys that are no drift, also on a successor, and that hide no profile's value", async () => {
    const app =
      (name: string, image: string): Define =>
      (stack) => {
        const base = new Profile(stack, "base", { environment: { MODE: "production" } });
        new Container(stack, "web", { name, image, profiles: ["default", base], stopTimeout: 5 });
      };
    const environmentOf = async (name: string) => (await server.sh(name, "env")).split("\n");
    const site = deployer("oci");
    await site.deploy(app("one", "oci:app:1"));
    expect(await environmentOf("one")).toEqual(expect.arrayContaining(["DATA=/app", "MODE=production"]));

    await site.deploy(app("two", "oci:app:2"), ALL_CONSENT);
    expect(await environmentOf("two")).toEqual(expect.arrayContaining(["PORT=80", "MODE=production"]));

    await site.deploy(app("two", "oci:app:1"), ALL_CONSENT);
    expect(await server.sh("two", "cat /name")).toBe("app:1");
    expect(await instanceOn(server, "two")).toMatchObject({ status: "Running" });
  });

  it("are copied with the helper's password, which stays out of markers, plans and imported code", async () => {
    const site = deployer("copied");
    const { plan } = await site.deploy((stack) => new Image(stack, "tool", { from: "oci:tool:1" }));
    const ledger = await server.api("GET", "/1.0/profiles/lxdcdk-ledger");
    await site.withEngine(async (engine) => {
      await (await engine.planRelease([{ name: "copied" }])).apply();
      const imported = await engine.importApp();
      expect(imported.source).toContain('from: "oci:tool:1"');
      expect(JSON.stringify([plan, ledger, imported])).not.toMatch(/p@ss|p%40ss/);
    });
    const missing = await site.attempt((stack) => new Image(stack, "absent", { from: "oci:absent:1" }));
    expect(missing.outcomes).toMatchObject([{ status: "failed", reason: expect.not.stringMatching(/p@ss|p%40ss/) }]);
    const broken = site.plan((stack) => new Image(stack, "other", { from: "broken:tool:1" }));
    await expect(broken).rejects.toThrow(`The credentials helper "/bin/false" failed for ${REGISTRY}.`);
  });
});
