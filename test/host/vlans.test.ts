import { Network } from "@lxdcdk/core";
import { expect, it } from "vitest";
import { type Define, Deployer, summaryOf } from "../support/deployer.js";
import { describeHost } from "../support/host.js";
import { container } from "../support/shortcuts.js";

describeHost("VLANs", (server) => {
  const reaches = (from: string, own: string, other: string) =>
    server.sh(
      from,
      `ip address replace ${own}/24 dev eth0; ip link set eth0 up; ping -c2 -W3 ${other} >/dev/null; echo $?`,
    );

  it("keep the containers of one bridge apart, and join those of a macvlan network on the same VLAN", async () => {
    await server.sandbox.run(["ip", "link", "add", "trunk0", "up", "type", "veth", "peer", "name", "trunk1"]);
    const app =
      (vlan: number | "none"): Define =>
      (stack) => {
        const config = { "bridge.external_interfaces": "trunk1" };
        const bridge = new Network(stack, "vlanbr", { ipv4: "none", ipv6: "none", config });
        const lan = new Network(stack, "lan20", { type: "macvlan", parent: "trunk0", vlan: 20 });
        const port = (vlan: number | "none") => ({ eth0: { network: bridge, name: "eth0", vlan } });
        container("fixed", { nics: port(20) })(stack);
        container("moving", { nics: port(vlan) })(stack);
        container("outside", { nics: { eth0: { network: lan, name: "eth0" } } })(stack);
      };
    const site = new Deployer({ env: server.sandbox.env }, "vlans");
    await site.deploy(app(30));
    await server.sandbox.run(["bridge", "vlan", "add", "dev", "trunk1", "vid", "20"]);
    await reaches("fixed", "192.0.2.1", "192.0.2.1");
    expect([
      await reaches("outside", "192.0.2.3", "192.0.2.1"),
      await reaches("moving", "192.0.2.2", "192.0.2.1"),
    ]).toEqual(["0", "1"]);

    expect(summaryOf((await site.deploy(app(20))).plan)).toEqual(["update vlans/moving interrupt"]);
    expect(await reaches("moving", "192.0.2.2", "192.0.2.1")).toBe("0");
    await site.deploy(app("none"));
    expect(await reaches("moving", "192.0.2.2", "192.0.2.1")).toBe("1");
    await site.destroy();
  });
});
