import { beforeAll, expect, it } from "vitest";
import { installLibraryApp } from "./support/consumers.js";
import { usePackage } from "./support/package.js";
import { describeOneServer } from "./support/servers.js";

const packed = usePackage();
const lxdcdk = (env: object, ...args: string[]) => packed.run("app", ["node_modules/.bin/lxdcdk", ...args], env);

describeOneServer("incus", "an app with the packed library", (server) => {
  const deploy = async (...args: string[]) => {
    await lxdcdk(server.sandbox.env, "deploy", "--yes", ...args);
    expect(await lxdcdk(server.sandbox.env, "diff", ...args)).toContain("No changes.");
  };
  beforeAll(() => installLibraryApp(packed));
  beforeAll(() => deploy());

  it("has healthy replicas that reach each other", async () => {
    const script =
      'ls /srv/data; for peer in $(echo "$PEERS" | tr , " "); do ping -c 1 $peer >/dev/null && echo $peer; done';
    expect(await server.sh("kv-node2", script)).toBe("healthy\n10.77.0.11\n10.77.0.12");
  });

  it("keeps the data of a replica that goes", async () => {
    await deploy("--context", "replicas=1", "--allow-data-loss", "shop/kv/node2");
    expect(await server.api("GET", "/1.0/instances")).toEqual(["/1.0/instances/kv-node1"]);
    expect((await server.api("GET", "/1.0/storage-pools/default/volumes/custom/kv-data2")).used_by ?? []).toEqual([]);
  });

  it("has a tenant who can launch at once, up to the quota", async () => {
    await server.cli("launch", "busybox", "first", "--project", "acme");
    const { status, expanded_config } = await server.api("GET", "/1.0/instances/first?project=acme");
    expect([status, expanded_config["limits.memory"]]).toEqual(["Running", "256MiB"]);
    await expect(server.cli("launch", "busybox", "second", "--project", "acme")).rejects.toThrow(/maximum number/);
  });
});
