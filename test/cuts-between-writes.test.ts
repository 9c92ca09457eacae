import { type Stack, Volume } from "@lxdcdk/core";
import { beforeAll, expect, it } from "vitest";
import { strideOfCuts } from "./support/cuts.js";
import { ALL_CONSENT, expectSuccess } from "./support/deployer.js";
import { usually } from "./support/servers.js";
import { addImage, container, instanceNames, instanceOn, watched } from "./support/shortcuts.js";
import { identityOf } from "./support/witness.js";

usually("lxd").describeServers("a deploy that loses its connection", (server) => {
  const namesLike = async (prefix: string) => (await instanceNames(server)).filter((name) => name.startsWith(prefix));
  let images: string[];
  beforeAll(async () => {
    images = [await addImage(server, "even"), await addImage(server, "odd")];
  });

  it("is finished by the next, after whichever write the connection is cut", async () => {
    let nextCut = 1;
    let writesOfWholeDeploy = Number.POSITIVE_INFINITY;

    // From each version to the next is a create, a delete, a rename, a restart and a rebuild.
    async function walk(lane: string): Promise<void> {
      const define = (version: number) => (stack: Stack) => {
        const mounts = { data: { volume: new Volume(stack, `${lane}-data`, { pool: "default" }), path: "/data" } };
        container(`${lane}-passing${version}`, { running: false })(stack);
        container("renamed", { name: `${lane}-renamed${version}` })(stack);
        container(`${lane}-restarted`, { environment: { VERSION: version } })(stack);
        container(`${lane}-rebuilt`, { image: version % 2 ? "odd" : "even", mounts })(stack);
      };
      const lasting = async (version: number) => {
        const [renamed, restarted, rebuilt] = await Promise.all([
          identityOf(server, `${lane}-renamed${version}`),
          identityOf(server, `${lane}-restarted`),
          server.sh(`${lane}-rebuilt`, "cat /sys/class/net/eth0/address /data/file"),
        ]);
        return [renamed.container, renamed.mac, restarted.container, rebuilt];
      };
      const [app, proxy] = await watched(server, lane);
      await app.deploy(define(0));
      await server.sh(`${lane}-rebuilt`, "echo kept >/data/file");
      const original = await lasting(0);

      for (let version = 1; nextCut <= writesOfWholeDeploy; version++) {
        const cut = nextCut;
        nextCut += strideOfCuts(3);
        proxy.reset();
        proxy.hook = ({ isWrite }) =>
          isWrite && proxy.writes.length === cut ? { cut: "after", stayDead: true } : undefined;
        const result = await app.attempt(define(version), { ...ALL_CONSENT, concurrency: 1 });
        if (!proxy.dead) {
          expectSuccess(result);
          writesOfWholeDeploy = proxy.writes.length;
        }
        const moment = `cut after write ${cut}: ${proxy.writes.at(-1)?.method} ${proxy.writes.at(-1)?.url}`;

        // Early in a create and in the middle of a rename, the server's list may leave the instance out.
        const { method, url = "", body } = proxy.writes.at(-1) ?? {};
        if (method === "POST" && url.startsWith("/1.0/instances") && body?.name) {
          await expect.poll(() => instanceNames(server), { timeout: 60_000 }).toContain(body.name);
        }
        proxy.reset();
        await app.deploy(define(version), ALL_CONSENT).catch((error) => {
          throw Object.assign(error, { message: `${moment}: ${error.message}` });
        });
        expect(await lasting(version), moment).toEqual(original);
        const names = [`passing${version}`, "rebuilt", `renamed${version}`, "restarted"];
        expect(await namesLike(lane), moment).toEqual(names.map((name) => `${lane}-${name}`));
        expect(await server.sh(`${lane}-restarted`, "cat /proc/1/environ"), moment).toContain(`VERSION=${version}\0`);
        const { config } = await instanceOn(server, `${lane}-rebuilt`);
        expect(config["volatile.base_image"], moment).toBe(images[version % 2]);
      }
    }

    await Promise.all(["north", "east", "south", "west"].map(walk));
    expect(writesOfWholeDeploy).toBeGreaterThan(15);
    expect(await namesLike("lxdcdk")).toEqual([]);
  }, 900_000);
});
