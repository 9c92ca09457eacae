import {
  Network,
  NetworkIntegration,
  NetworkPeer,
  type NetworkPeerProps,
  NetworkZone,
  NetworkZoneRecord,
  Secret,
} from "@lxdcdk/core";
import { describe, expect, it } from "vitest";
import { manifestOf, mistakesIn } from "./support.js";

describe("NetworkPeer", () => {
  it("takes the project of a target that is in another one", () => {
    const manifest = manifestOf((stack) => {
      const targetNetwork = new Network(stack, "right", { type: "ovn", project: "team" });
      new NetworkPeer(stack, "it", { network: "left", targetNetwork });
    });
    expect(manifest).toMatchObject({ parent: "left", spec: { target_project: "team", target_network: "right" } });
  });

  it("is a remote one when it leads to an integration", () => {
    const manifest = manifestOf((stack) => {
      new NetworkPeer(stack, "it", { network: "left", targetIntegration: new NetworkIntegration(stack, "region") });
    });
    expect(manifest?.spec).toEqual({ type: "remote", target_integration: "region" });
  });

  it.each<[string, Partial<NetworkPeerProps>, RegExp]>([
    ["no target", {}, /needs `targetNetwork` or `targetIntegration`/],
    ["both targets", { targetNetwork: "right", targetIntegration: "region" }, /not to both/],
    ["its own network", { targetNetwork: "left" }, /its own peer/],
    ["a name that ACLs reserve", { targetNetwork: "right", name: "internal" }, /^name: /],
  ])("refuses %s", (_name, props, expected) => {
    expect(mistakesIn((stack) => new NetworkPeer(stack, "it", { network: "left", ...props }))).toEqual([
      expect.stringMatching(expected),
    ]);
  });
});

describe("NetworkZone", () => {
  it("lowers its properties to the server's keys, and keeps a key secret", () => {
    const peers = { ns1: { address: "192.0.2.53", key: Secret.fromEnv("TSIG") } };
    const nameservers = ["ns1.example.net", "ns2.example.net"];
    expect(
      manifestOf((stack) => new NetworkZone(stack, "it", { nameservers, nat: false, peers }))?.spec.config,
    ).toEqual({
      "dns.nameservers": "ns1.example.net,ns2.example.net",
      "network.nat": "false",
      "peers.ns1.address": "192.0.2.53",
      "peers.ns1.key": { $token: "secret", from: "env", name: "TSIG" },
    });
  });

  it("refuses a peer whose name would split its key", () => {
    const peers = { "ns1.example.net": { address: "192.0.2.53" } };
    expect(mistakesIn((stack) => new NetworkZone(stack, "it", { peers }))).toEqual([expect.stringMatching(/a dot/)]);
  });
});

describe("NetworkZoneRecord", () => {
  const entry = { type: "A", value: "192.0.2.1" };

  it("leaves out a time to live of zero, as the server does", () => {
    const entries = [{ ...entry, ttl: 0 }];
    expect(manifestOf((stack) => new NetworkZoneRecord(stack, "it", { zone: "z", name: "@", entries }))).toMatchObject({
      parent: "z",
      name: "@",
      spec: { entries: [expect.not.objectContaining({ ttl: 0 })] },
    });
  });

  it("refuses one answer twice, whatever its time to live", () => {
    const entries = [entry, { ...entry, ttl: 60 }];
    expect(mistakesIn((stack) => new NetworkZoneRecord(stack, "it", { zone: "z", entries }))).toEqual([
      "entries.1: This is the same as entries.0.",
    ]);
  });
});
