import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { importDebianGuest } from "./rigs/debian-guest.js";
import { useCli } from "./support/cli.js";
import { REPOSITORY } from "./support/repository.js";
import { describeOneServer } from "./support/servers.js";
import { wholeNumber } from "./support/settings.js";
import { addImage } from "./support/shortcuts.js";
import { underTraffic } from "./support/traffic.js";

const RUNS = wholeNumber("RELEASE_RUNS", 1);
const cli = useCli();
const EXAMPLE = readFileSync(join(REPOSITORY, "examples/rolling-release/main.ts"), "utf8");

describeOneServer("lxd", "the rolling release example", (server) => {
  it("loses no request to a new config, a new image or a bad version", { timeout: 240_000 * RUNS }, async () => {
    await Promise.all([importDebianGuest(server), addImage(server, "busybox-2")]);
    const main = EXAMPLE.replace("timeout: 10", "timeout: 2").replace("sleep 1", "sleep 0.2");
    const app = cli.folder({ "main.ts": main }, server.sandbox.env);
    const settings: Record<string, string> = { proxyImage: "debian" };
    const deploy = async (edit: Record<string, string>, expectedCode = 0): Promise<string> => {
      const context = Object.entries(Object.assign(settings, edit)).flatMap((pair) => ["--context", pair.join("=")]);
      const { code, stdout, stderr } = await app.run("deploy", "--yes", ...context);
      expect(code, stdout + stderr).toBe(expectedCode);
      return stdout;
    };
    const url = /http:\S+/.exec((await deploy({})).split("Outputs")[1]!)![0];
    const pages = async () => Promise.all([1, 2, 3].map((n) => server.sh(`web${n}`, "cat /srv/www/index.html")));

    const counts = await underTraffic(server.sandbox, url, async () => {
      for (let run = 1; run <= RUNS; run++) {
        const greeting = `Hello ${run}`;
        expect(await deploy({ greeting })).toMatch(
          /Rollout shop\/web\n +1\. +shop\/web1 +before: 1 hook in shop\/proxy/,
        );
        expect(await deploy({ image: run % 2 ? "busybox-2" : "busybox" })).toContain("3 to replace");
        expect(await deploy({ port: "9090" }, 1)).toMatch(/After 2 s, the check exits with 1.*onFailure.*:9090 /s);
        const status = await app.run("status");
        expect(status).toMatchObject({ code: 2, stdout: expect.stringMatching(/shop\/web1 +running +1 of 1 fail/) });
        expect(status.stdout).toMatch(/shop\/web2 +running +pass/);
        await deploy({ port: "8080" });
        expect(await pages()).toEqual([greeting, greeting, greeting]);
      }
    });
    console.info(
      `${Object.values(counts).reduce((sum, count) => sum + count)} requests in ${RUNS} releases of each kind`,
    );
    expect(Object.keys(counts).filter((result) => !result.startsWith("Hello"))).toEqual([]);
    expect(counts[`Hello ${RUNS}`]).toBeGreaterThan(10);
    const backends = await server.sh(
      "proxy",
      "echo 'show stat' | socat - /run/haproxy/admin.sock | grep ^web,web | cut -d, -f18",
    );
    expect([backends, (await app.run("status")).code]).toEqual(["no check\nno check\nno check", 0]);
  });
});
