import { cpSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import rootPackage from "../package.json" with { type: "json" };
import { usePackage } from "./support/package.js";
import { describeOneServer } from "./support/servers.js";

const { root, run, write, install, tarball, repository } = usePackage();

const MAIN = `import { App, Aspects, Checks, Stack } from "lxdcdk";
import { ReplicatedService, Tenant } from "lxdcdk-example-library";

const app = new App();
const stack = new Stack(app, "shop");
Aspects.of(app).add(Checks.noPrivilegedContainers(), Checks.limitsRequired());

new ReplicatedService(stack, "kv", {
  image: "busybox",
  subnet: app.node.tryGetContext("subnet") ?? "10.77.0.0/24",
  replicas: Number(app.node.tryGetContext("replicas") ?? 2),
  healthCheck: ["touch", "/srv/data/healthy"],
});
new Tenant(stack, "acme", { network: "lxdbr0", quota: { instances: 1, cpu: 2, memory: "1GiB" } });

app.synth();
`;

const lxdcdk = (env: object, ...args: string[]) => run("app", ["node_modules/.bin/lxdcdk", ...args], env);

beforeAll(async () => {
  const tools = (["typescript", "@types/node"] as const).map((name) => `${name}@${rootPackage.devDependencies[name]}`);
  write("app", { "package.json": { private: true }, "main.ts": MAIN });
  await install("app", tarball, ...tools);
  // Below the app, its build finds the installed lxdcdk and compiler.
  cpSync(join(root, repository, "examples/library"), join(root, "app/library"), { recursive: true });
  const [packed] = JSON.parse(await run("app/library", ["npm", "pack", "--json", "--pack-destination", root]));
  await install("app", join(root, packed.filename));
});

it("reports the library's errors together, at the app's line", async () => {
  await expect(lxdcdk({}, "synth", "--context", "subnet=10.0.0.0/8", "--context", "replicas=0")).rejects.toThrow(
    /shop\/kv subnet \(main.ts:8\)[\s\S]*shop\/kv replicas \(main.ts:8\)/,
  );
});

describeOneServer("incus", "an app with the packed library", (server) => {
  const deploy = async (...args: string[]) => {
    await lxdcdk(server.sandbox.env, "deploy", "--yes", ...args);
    expect(await lxdcdk(server.sandbox.env, "diff", ...args)).toContain("No changes.");
  };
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
