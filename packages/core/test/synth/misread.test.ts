import { describe, expect, test } from "vitest";
import {
  AuthGroup,
  Container,
  Network,
  NetworkAcl,
  NetworkForward,
  NetworkLoadBalancer,
  NetworkZoneRecord,
  Profile,
  Secret,
  type Stack,
  StoragePool,
  Volume,
} from "../../src/index.js";
import { reportOf, resourceOf, warningsOf } from "./support.js";

const listener = { network: "br0", listenAddress: "192.0.2.1" };
const targetAddress = "10.0.0.2";
const RESOURCES = {
  acl: (s: Stack) => new NetworkAcl(s, "it", { ingress: [{ action: "allow", protocol: "tcp" }] }),
  forward: (s: Stack) => new NetworkForward(s, "it", { ...listener, ports: [{ listenPort: 80, targetAddress }] }),
  balancer: (s: Stack) =>
    new NetworkLoadBalancer(s, "it", {
      ...listener,
      backends: [{ name: "a", targetAddress }],
      ports: [{ listenPort: 80 }],
    }),
  record: (s: Stack) => new NetworkZoneRecord(s, "it", { zone: "z", entries: [{ type: "A", value: targetAddress }] }),
  group: (s: Stack) => new AuthGroup(s, "it", { permissions: [{ entitlement: "viewer" }] }),
  container: (s: Stack) => new Container(s, "it"),
  volume: (s: Stack) => new Volume(s, "it", { pool: "default" }),
};

type Case = [resource: keyof typeof RESOURCES, path: (string | number)[], value: any];
const overridden =
  (...[resource, path, value]: Case) =>
  (s: Stack) =>
    RESOURCES[resource](s).addOverride(path, value);

describe("an override", () => {
  test.each<[...Case, RegExp]>([
    ["acl", ["ingress", 0, "destinationPort"], 22, /ingress.0.destinationPort: .*drop.*"destination_port"/],
    ["acl", ["egress"], [{ action: "allow", icmpType: "8" }], /egress.0.icmpType: .*"icmp_type"/],
    ["acl", ["ingress", 0, "port"], "22", /drop.*destination_port/],
    ["acl", ["ingress", 0, "destination_port"], 22, /Expected a string/],
    ["acl", ["ingress", 0, "source"], [], /Expected a string/],
    ["acl", ["ingress", 0, "source"], " ", /Expected a string/],
    ["acl", ["egress", 0, "action"], "allow", /egress: Expected a list/],
    ["acl", ["egres"], [], /drop.*"egress"/],
    ["forward", ["ports", 0, "targetPort"], "8080", /"target_port"/],
    ["balancer", ["backends", 0, "targetPort"], "8080", /"target_port"/],
    ["balancer", ["ports", 0, "targetBackend"], ["a"], /"target_backend"/],
    ["record", ["entries", 0, "TTL"], 60, /"ttl"/],
    ["group", ["permissions", 0, "entityType"], "project", /"entity_type"/],
    ["container", ["limits.cpu"], "2", /drop.*\["config", "limits.cpu"\]/],
    ["container", ["limits", "cpu"], "2", /drop.*property `limits`/],
    ["container", ["device", "eth0", "mtu"], "1400", /drop.*"devices"/],
    ["volume", ["contentType"], "block", /drop.*"content_type"/],
  ])("of the %s at %j to %j is refused", (resource, path, value, message) => {
    expect(reportOf(overridden(resource, path, value))).toEqual([expect.stringMatching(message)]);
  });

  test.each<Case>([
    ["acl", ["ingress", 0, "destination_port"], "22"],
    ["acl", ["ingress", 0, "source"], `${Secret.fromEnv("OFFICE")}`],
    ["acl", ["egress"], [{ action: "drop", source: null, description: "" }]],
    ["forward", ["ports", 0, "snat"], true],
    ["balancer", ["ports", 0, "target_pool"], "web"],
    ["record", ["entries", 0, "ttl"], 60],
    ["container", ["ephemeral"], true],
    ["container", ["architecture"], "i686"],
  ])("of the %s at %j to %j is taken", (...given) => {
    expect(warningsOf(overridden(...given))).toEqual([]);
  });
});

test("an empty value that means any gets a warning", () => {
  expect(warningsOf(overridden("acl", ["ingress", 0, "destination_port"], ""))).toEqual([
    expect.stringMatching(/ingress.0.destination_port: .*any/),
  ]);
  expect(warningsOf((s) => new Network(s, "it", { ipv4: { dhcpRanges: [] } }))).toEqual([
    expect.stringMatching(/ipv4.dhcpRanges: .*whole subnet/),
  ]);
});

describe("a number", () => {
  const device = (keys: object) => (s: Stack) =>
    new Profile(s, "it", { devices: { d: { type: "unix-char", ...keys } } });
  const modeOf = (mode: number) => resourceOf(device({ mode })).spec.devices?.d?.mode;

  test.each([
    "440",
    "444",
    "600",

    "640",
    "644",
    "660",
    "664",
    "666",
    "700",
    "750",
    "755",
    "770",
    "775",
    "777",
    "1777",
    "2770",
  ])("gives the mode %s whether it is written in octal or by its digits", (digits) => {
    const bits = Number.parseInt(digits, 8);
    expect([modeOf(bits), modeOf(Number(digits))]).toEqual([digits.padStart(4, "0"), digits]);
    for (const mode of [bits, Number(digits)]) expect(warningsOf(device({ mode }))).toEqual([]);
  });

  test("that may be either mode gets a warning, and one that is neither is refused", () => {
    expect(modeOf(400)).toBe("400");
    expect(warningsOf(device({ mode: 400 }))).toEqual([expect.stringContaining('"0400" or "0620"')]);
    for (const mode of [-1, 6.5, 888, 66666]) {
      expect(reportOf(device({ mode }))).toEqual([expect.stringContaining("is not a mode")]);
    }
  });

  test("is a mode in volumes, pools and overrides too, but not in a key of the user's", () => {
    const volume = resourceOf(
      (s) => new Volume(s, "it", { pool: "p", config: { "initial.mode": 0o750, "user.mode": 0o750 } }),
    );
    expect(volume.spec.config).toEqual({ "initial.mode": "0750", "user.mode": "488" });
    const pool = resourceOf(
      (s) => new StoragePool(s, "it", { driver: "dir", config: { "volume.initial.mode": 0o750 } }),
    );
    expect(pool.spec.config).toEqual({ "volume.initial.mode": "0750" });
    const { options } = resourceOf(overridden("container", ["devices", "d", "mode"], 0o660));
    expect(options?.deviceOverrides).toEqual({ d: { mode: "0660" } });
  });

  test("for a hexadecimal id is reported", () => {
    expect(warningsOf(device({ vendorid: 0x1050 }))).toEqual([expect.stringMatching(/would get "4176".*"1050"/)]);
    expect(reportOf(device({ productid: 0x2 }))).toEqual([expect.stringContaining('"0002"')]);
  });
});
