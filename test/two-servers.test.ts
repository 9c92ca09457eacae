import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Container, Profile, Stack } from "@lxdcdk/core";
import { beforeAll, expect, it } from "vitest";
import { enableHttps, trustToken } from "./rigs/https.js";
import { link } from "./rigs/link.js";
import { useCli } from "./support/cli.js";
import { type Define, Deployer, summaryOf } from "./support/deployer.js";
import { REPOSITORY } from "./support/repository.js";
import { sideBySide, startServer, type TestServer } from "./support/servers.js";

const cli = useCli();

sideBySide.describeServers("an app on two servers", (hub) => {
  let edge: TestServer;
  const env = () => ({
    ...hub.sandbox.env,
    LXDCDK_REMOTE_HUB_ADDRESS: `unix:${hub.sandbox.socket}`,
    LXDCDK_REMOTE_EDGE_ADDRESS: `unix:${edge.sandbox.socket}`,
  });

  beforeAll(async () => {
    edge = await startServer({ server: hub.flavor });
    return () => edge.sandbox.stop();
  });

  it("deploys the VXLAN example, whose far container gets its lease through the tunnel", async () => {
    const [HUB_ADDRESS = "", EDGE_ADDRESS = ""] = await link(hub.sandbox, edge.sandbox);
    const main = readFileSync(join(REPOSITORY, "examples/vxlan/main.ts"), "utf8");
    const folder = cli.folder({ "main.ts": main }, { ...env(), HUB_ADDRESS, EDGE_ADDRESS });
    const deployed = await folder.run("deploy", "--yes");
    expect(deployed).toMatchObject({ code: 0 });

    const [address] = /10\.150\.20\.\d+/.exec(await edge.sh("web", "ip -4 -o address show eth0")) ?? [];
    expect(deployed.stdout).toContain(address);
    const dbHost = await edge.sh("web", 'ping -c 1 -W 30 "$DB_HOST" >/dev/null && echo "$DB_HOST"');
    expect(await hub.sh("db", "ip -4 -o address show eth0")).toContain(`inet ${dbHost}/24`);
    expect(await folder.run("diff", "--exit-code")).toMatchObject({ code: 0 });

    expect(await folder.run("destroy", "--all", "--yes")).toMatchObject({ code: 0 });
    for (const server of [hub, edge]) {
      await expect(server.api("GET", "/1.0/networks/span")).rejects.toMatchObject({ status: 404 });
    }
  });

  it("reads a value from a stack on the other server, which must be deployed first", async () => {
    const near = new Deployer({ env: env() }, "near", { remote: "hub" });
    const define: Define = (stack, app) => {
      const db = new Container(stack, "same-name", { image: "busybox" });
      const far = new Stack(app, "far", { remote: "edge" });
      new Container(far, "same-name", { running: false, config: { "user.db": db.ipv4Address } });
    };
    await expect(near.plan(define, { stacks: ["far"] })).rejects.toThrow('Deploy stack "near" too.');
    await near.deploy(define, { stacks: ["near"] });
    const { plan } = await near.deploy(define, { stacks: ["far"] });
    expect([summaryOf(plan), plan.changes[0]?.remote]).toEqual([["create far/same-name none"], "edge"]);
    const { config } = await edge.api("GET", "/1.0/instances/same-name");
    expect(await hub.sh("same-name", "ip -4 -o address show eth0")).toContain(`inet ${config["user.db"]}/24`);
  });

  it("sends one server's token to no other, so it is still good for its own", async () => {
    const [own, other] = await Promise.all([enableHttps(hub), enableHttps(edge)]);
    const token = await trustToken(hub, "astray");
    const at = (address: string) =>
      new Deployer({ env: env(), remotes: { prod: { address, trustToken: token } } }, "astray", { remote: "prod" });
    const define: Define = (stack) => new Profile(stack, "astray");
    const mismatch = `is ${other.fingerprint}, but its trust token says ${own.fingerprint}. Nothing was sent to it.`;
    await expect(at(other.url).plan(define)).rejects.toThrow(mismatch);
    await at(own.url).deploy(define);
  });
});
