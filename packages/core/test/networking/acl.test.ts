import { type AclRule, NetworkAcl, NetworkAddressSet, NetworkPeer } from "@lxdcdk/core";
import { describe, expect, it } from "vitest";
import { manifestOf, mistakesIn } from "./support.js";

describe("NetworkAcl", () => {
  it("spells rules as the server stores them, in their order", () => {
    const ingress: AclRule[] = [
      { action: "drop", source: " 10.0.0.1 , 10.1.0.0/16", state: "logged" },
      { action: "allow", protocol: "tcp", destinationPort: [80, " 8000-8010 "], description: "web" },
      { action: "allow", protocol: "icmp4", icmpType: 0 },
    ];
    expect(manifestOf((stack) => new NetworkAcl(stack, "it", { ingress }))?.spec.ingress).toEqual([
      { action: "drop", source: "10.0.0.1,10.1.0.0/16", state: "logged" },
      { action: "allow", protocol: "tcp", destination_port: "80,8000-8010", description: "web", state: "enabled" },
      { action: "allow", protocol: "icmp4", icmp_type: "0", state: "enabled" },
    ]);
  });

  it("takes ACLs, address sets and peers as subjects", () => {
    const manifest = manifestOf((stack) => {
      const source = [
        new NetworkAcl(stack, "web"),
        new NetworkAddressSet(stack, "office"),
        new NetworkPeer(stack, "out", { network: "left", targetNetwork: "right" }),
        "@internal",
      ];
      new NetworkAcl(stack, "it", { ingress: [{ action: "allow", source }] });
    });
    expect(manifest?.spec.ingress).toMatchObject([{ source: "web,$office,@left/out,@internal" }]);
  });

  it("lets ACLs name themselves and each other", () => {
    expect(
      mistakesIn((stack) => {
        const web = new NetworkAcl(stack, "web", { egress: [{ action: "allow", destination: ["db", "web"] }] });
        new NetworkAcl(stack, "db", { ingress: [{ action: "allow", source: web }] });
      }),
    ).toEqual([]);
  });

  it.each<[string, Omit<AclRule, "action">, RegExp]>([
    ["an empty list, which would admit everyone", { source: [] }, /^ingress.0.source: .*every address/],
    ["blank text, which would too", { source: " " }, /^ingress.0.source: .*every address/],
    ["an empty list of ports", { protocol: "tcp", destinationPort: "" }, /^ingress.0.destinationPort: Expected a port/],
    ["a mistyped address", { source: "10.0.0.300" }, /^ingress.0.source: Expected an address/],
    ["a range across families", { source: "10.0.0.1-fd00::1" }, /^ingress.0.source: Expected an address/],
    ["a name on the near side", { destination: "web" }, /^ingress.0.destination: .*source of an ingress rule/],
    ["a port without a protocol", { destinationPort: 80 }, /^ingress.0.destinationPort: .*"tcp" or "udp"/],
    ["an ICMP type for TCP", { protocol: "tcp", icmpType: 8 }, /^ingress.0.icmpType: .*"icmp4" or "icmp6"/],
    ["a port that is too high", { protocol: "udp", sourcePort: 65536 }, /^ingress.0.sourcePort: Expected a port/],
  ])("refuses %s", (_name, conditions, expected) => {
    const ingress = [{ action: "allow", ...conditions } as const];
    expect(mistakesIn((stack) => new NetworkAcl(stack, "it", { ingress }))).toEqual([expect.stringMatching(expected)]);
  });

  it("refuses a rule twice, however it is spaced", () => {
    const egress = ["10.0.0.1,10.0.0.2", "10.0.0.1, 10.0.0.2"].map(
      (destination): AclRule => ({ action: "drop", destination }),
    );
    expect(mistakesIn((stack) => new NetworkAcl(stack, "it", { egress }))).toEqual([
      "egress.1: This is the same as egress.0.",
    ]);
  });
});

describe("NetworkAddressSet", () => {
  it("takes addresses, subnets and ranges", () => {
    const addresses = ["10.0.0.1", "fd00::/64", "10.0.1.1-10.0.1.9"];
    expect(manifestOf((stack) => new NetworkAddressSet(stack, "it", { addresses }))?.spec).toEqual({ addresses });
  });

  it("refuses a host name and a repeat", () => {
    const addresses = ["example.net", "10.0.0.1", " 10.0.0.1"];
    expect(mistakesIn((stack) => new NetworkAddressSet(stack, "it", { addresses }))).toEqual([
      expect.stringMatching(/^addresses.0: Expected an address/),
      "addresses.2: This is the same as addresses.1.",
    ]);
  });
});
