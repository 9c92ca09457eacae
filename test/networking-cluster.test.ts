import { NetworkForward, type Stack } from "@lxdcdk/core";
import { expect, it, onTestFinished } from "vitest";
import { startCluster } from "./rigs/cluster.js";
import { Deployer, summaryOf } from "./support/deployer.js";
import { describeFlavors } from "./support/servers.js";

describeFlavors("forwards on a cluster", (flavor) => {
  it("keeps a bridge's forward on its member, and makes it again on another", async () => {
    const cluster = await startCluster(flavor);
    onTestFinished(() => cluster.stop());
    const site = new Deployer({ env: cluster.m1.sandbox.env }, "site");
    const on = (target: string, targetAddress: string) => (stack: Stack) =>
      new NetworkForward(stack, "public", { network: "lxdbr0", listenAddress: "203.0.113.1", target, targetAddress });
    const forwards = () => cluster.m1.api("GET", "/1.0/networks/lxdbr0/forwards?recursion=1");

    await expect(site.plan(on("m9", "10.99.0.2"))).rejects.toThrow('no member "m9"');
    await site.deploy(on("m2", "10.99.0.2"));
    await site.deploy(on("m2", "10.99.0.3"));
    expect(await forwards()).toMatchObject([{ location: "m2", config: { target_address: "10.99.0.3" } }]);
    expect(summaryOf((await site.deploy(on("m3", "10.99.0.3"))).plan)).toEqual(["replace site/public none"]);
    expect(await forwards()).toMatchObject([{ location: "m3" }]);
    await site.destroy();
    expect(await forwards()).toEqual([]);
  });
});
