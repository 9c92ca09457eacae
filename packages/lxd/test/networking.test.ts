import {
  App,
  Container,
  Network,
  NetworkAcl,
  NetworkAddressSet,
  NetworkIntegration,
  type NetworkIntegrationProps,
  NetworkLoadBalancer,
  NetworkPeer,
  Stack,
} from "@lxdcdk/core";
import type { Manifest } from "@lxdcdk/core/manifest";
import { synthesize } from "@lxdcdk/core/synth";
import { planBetween } from "@lxdcdk/lxd";
import { describe, expect, it } from "vitest";
import { withoutSubject } from "../src/kinds/networking/acl.js";

function manifestOf(define: (stack: Stack) => unknown): Manifest {
  const app = new App();
  define(new Stack(app, "s"));
  return synthesize(app).manifest;
}

const NOTHING = manifestOf(() => {});
const namesIn = (before: Manifest, after: Manifest) => planBetween(before, after).changes.map(({ name }) => name);

describe("an ACL", () => {
  it("is created after all that its rules name, also beside a deploy-time value, and deleted before it", () => {
    const manifest = manifestOf((stack) => {
      const { ipv4Address } = new Container(stack, "web", { image: "busybox" });
      const source = [ipv4Address, "$office", "@left/out", "trusted"];
      new NetworkAcl(stack, "admit", { ingress: [{ action: "allow", source }] });
      new NetworkAcl(stack, "trusted");
      new NetworkAddressSet(stack, "office");
      new NetworkPeer(stack, "out", { network: "left", targetNetwork: "right" });
    });
    expect(namesIn(NOTHING, manifest).at(-1)).toBe("admit");
    expect(namesIn(manifest, NOTHING).find((name) => name !== "web")).toBe("admit");
  });

  it("never widens a rule when a subject is taken out", () => {
    const rules = [
      { action: "allow", source: "db" },
      { action: "allow", source: "db,10.0.0.1" },
      { action: "allow", source: "10.0.0.1" },
      { action: "drop", source: "db2" },
    ];
    expect(withoutSubject(rules, "db")).toEqual(rules.slice(2));
  });
});

describe("a network integration", () => {
  const version = (props: NetworkIntegrationProps, isUsed: boolean) =>
    manifestOf((stack) => {
      const targetIntegration = new NetworkIntegration(stack, "region", props);
      if (isUsed) new NetworkPeer(stack, "out", { network: "left", targetIntegration });
    });

  it.each([{ name: "east" }, { transitPattern: "ts-{{ networkName }}" }])("takes %o only while unused", (props) => {
    expect(namesIn(version({}, false), version(props, false))).toHaveLength(1);
    expect(() => planBetween(version({}, true), version(props, true))).toThrow('transit switch of peer "out"');
  });
});

describe("a load balancer", () => {
  const on = (type: string, targetAddress: string) =>
    manifestOf((stack) => {
      const network = new Network(stack, "lan", { type, ipv4: { address: "10.0.0.1/24" } });
      const backends = [{ name: "web", targetAddress }];
      new NetworkLoadBalancer(stack, "public", { network, listenAddress: "192.0.2.1", backends });
    });

  it("is refused on a bridge, and with a backend outside the subnet", () => {
    expect(namesIn(NOTHING, on("ovn", "10.0.0.2"))).toEqual(["lan", "192.0.2.1"]);
    expect(() => planBetween(NOTHING, on("bridge", "10.0.0.2"))).toThrow("needs a network of type ovn");
    expect(() => planBetween(NOTHING, on("ovn", "10.0.1.2"))).toThrow("10.0.1.2 is outside 10.0.0.1/24");
  });
});
