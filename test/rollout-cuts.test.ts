import { expect, it } from "vitest";
import { strideOfCuts } from "./support/cuts.js";
import { expectSuccess } from "./support/deployer.js";
import { hooksRun, loadedVersions, replicas } from "./support/replicas.js";
import { usually } from "./support/servers.js";
import { watched } from "./support/shortcuts.js";

usually("lxd").describeServers("a rollout that is cut off", (server) => {
  // The second kind of release also restarts each member, and takes longer.
  it.each([["cuts", false], ...(process.env.LXDCDK_TEST_ALL ? [["boots", true] as const] : [])] as const)(
    "is finished by the next run, after whichever write it stopped (%s)",
    { timeout: 900_000 },
    async (name, restarts) => {
      const [app, proxy] = await watched(server, name);
      const release = (version: string) =>
        replicas({
          version,
          count: 2,
          props: () => (restarts ? { environment: { version }, allowRestart: true } : {}),
        });
      await app.deploy(release("0"));

      for (let cut = 1; ; cut += strideOfCuts(3)) {
        const version = String(cut);
        const drained = new Set<string>();
        const follow = async (): Promise<void> => {
          for (const hook of await hooksRun(server, name)) {
            drained[hook[0] === "-" ? "add" : "delete"](hook.slice(1));
            expect(drained.size, `the members that are drained at once, after a cut at write ${cut}`).toBeLessThan(2);
          }
        };
        // Whatever changes a member finds it drained.
        const undrained: string[] = [];
        const watch = async ({ url, body }: { url: string; body: any }): Promise<void> => {
          const member = /instances\/[a-z]+(\d)\/(files|exec|state)/.exec(url)?.[1];
          if (!member || body?.command?.[0] === "grep") return;
          await follow();
          if (!drained.has(`w${member}`)) undrained.push(url);
        };
        proxy.reset();
        proxy.hook = async (request) => {
          if (!request.isWrite) return undefined;
          await watch(request);
          return proxy.writes.length === cut ? { cut: "after", stayDead: true } : undefined;
        };
        const result = await app.attempt(release(version), { concurrency: 1 });
        const wasCut = proxy.dead;
        if (wasCut) {
          proxy.reset();
          proxy.hook = async (request) => void (request.isWrite && (await watch(request)));
          await app.deploy(release(version));
        } else expectSuccess(result);

        await follow();
        const outcome = { cut, undrained, drained: [...drained], loaded: await loadedVersions(server, name, 2) };
        expect(outcome).toEqual({ cut, undrained: [], drained: [], loaded: [version, version] });
        if (!wasCut) return expect(cut).toBeGreaterThan(25);
      }
    },
  );
});
