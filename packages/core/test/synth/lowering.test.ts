import { Construct } from "constructs";
import { describe, expect, test } from "vitest";
import { Container, Network, Output, Profile, Project, StoragePool, VirtualMachine, Volume } from "../../src/index.js";
import { manifestOf, reportOf, resourceOf, synthesisOf } from "./support.js";

describe("typed properties and LXD's own keys", () => {
  test("mix in one device, whose type the typed property gives", () => {
    const { spec } = resourceOf((s) => {
      new Container(s, "it", {
        rootDisk: { pool: "fast" },
        nics: { eth0: { network: "br0" } },
        devices: { eth0: { "ipv4.address": "10.0.0.2" }, root: { size: "5GiB" } },
      });
    });
    expect(spec.devices).toEqual({
      eth0: { type: "nic", network: "br0", "ipv4.address": "10.0.0.2" },
      root: { type: "disk", path: "/", pool: "fast", size: "5GiB" },
    });
  });

  test("give the same container", () => {
    const typed = resourceOf((s) => {
      new Container(s, "it", {
        image: "busybox",
        privileged: true,
        limits: { cpu: 2, cpuAllowance: "50%", memory: "1GiB", processes: 100 },
        environment: { PORT: 80, UNSET: undefined },
        rootDisk: { pool: "fast", size: "5GiB" },
        nics: { eth0: { network: "br0", ipv4Address: "10.0.0.2", acls: ["a", "b"], config: { mtu: 1400 } } },
        mounts: {
          data: { volume: Volume.fromName("fast", "data"), path: "/data" },
          host: { source: "/srv", path: "/srv", readonly: true },
        },
        proxies: { web: { listen: "tcp:0.0.0.0:80", connect: "tcp:127.0.0.1:80", nat: false } },
      });
    });
    const config = {
      "security.privileged": "true",
      "limits.cpu": "2",
      "limits.cpu.allowance": "50%",
      "limits.memory": "1GiB",
      "limits.processes": "100",
      "environment.PORT": "80",
    };
    const devices = {
      root: { type: "disk", path: "/", pool: "fast", size: "5GiB" },
      eth0: { type: "nic", network: "br0", "ipv4.address": "10.0.0.2", "security.acls": "a,b", mtu: "1400" },
      data: { type: "disk", pool: "fast", source: "data", path: "/data" },
      host: { type: "disk", source: "/srv", path: "/srv", readonly: "true" },
      web: { type: "proxy", listen: "tcp:0.0.0.0:80", connect: "tcp:127.0.0.1:80", nat: "false" },
    };
    expect(typed.spec).toEqual({ type: "container", profiles: ["default"], config, devices });
    expect(resourceOf((s) => new Container(s, "it", { image: "busybox", config, devices }))).toEqual(typed);
  });

  test("are lowered for a network", () => {
    const ipv4 = { address: "10.0.0.1/24", nat: true, dhcpRanges: ["10.0.0.2-10.0.0.9", "10.0.0.20-10.0.0.29"] };
    expect(resourceOf((s) => new Network(s, "it", { ipv4, ipv6: "none", dnsDomain: "lan" })).spec.config).toEqual({
      "ipv4.address": "10.0.0.1/24",
      "ipv4.nat": "true",
      "ipv4.dhcp.ranges": "10.0.0.2-10.0.0.9,10.0.0.20-10.0.0.29",
      "ipv6.address": "none",
      "dns.domain": "lan",
    });
  });

  test("are lowered for a project, a pool and a volume", () => {
    const project = { features: { storageVolumes: false }, limits: { virtualMachines: 0 }, restricted: true };
    expect(resourceOf((s) => new Project(s, "it", project)).spec.config).toEqual({
      "features.storage.volumes": "false",
      "limits.virtual-machines": "0",
      restricted: "true",
    });
    expect(resourceOf((s) => new StoragePool(s, "it", { driver: "btrfs", size: "1GiB" })).spec).toEqual({
      driver: "btrfs",
      config: { size: "1GiB" },
    });
    expect(resourceOf((s) => new Volume(s, "it", { pool: "p", size: 1024, contentType: "block" }))).toMatchObject({
      pool: "p",
      spec: { content_type: "block", config: { size: "1024" } },
    });
  });

  test("may agree on a key, but not differ", () => {
    const define = (cpu: string) => (s: Construct) =>
      new Profile(s, "it", { limits: { cpu: 2 }, config: { "limits.cpu": cpu } });
    expect(resourceOf(define("2")).spec.config).toEqual({ "limits.cpu": "2" });
    expect(reportOf(define("4"))).toEqual([
      's/it limits.cpu: "limits.cpu" is set to "2" here, but to "4" by config.limits.cpu. Keep one of them.',
    ]);
  });

  test("add up within one device, which has one type", () => {
    const nics = { eth0: { network: "br0" } };
    const both = resourceOf((s) => new Profile(s, "it", { nics, devices: { eth0: { type: "nic", mtu: 9000 } } }));
    expect(both.spec.devices).toEqual({ eth0: { type: "nic", network: "br0", mtu: "9000" } });
    expect(reportOf((s) => new Profile(s, "it", { nics, devices: { eth0: { type: "disk" } } }))).toEqual([
      expect.stringContaining('"type" is set to "nic" here, but to "disk"'),
    ]);
  });
});

test("keys and ids that Object.prototype has are like any others", () => {
  const config = JSON.parse('{"__proto__":"a","constructor":"b"}');
  const { spec } = resourceOf((s) => new Profile(s, "constructor", { config }), "s/constructor");
  expect(JSON.stringify(spec.config)).toBe('{"__proto__":"a","constructor":"b"}');
});

test("a default name is the ids below the stack", () => {
  expect(resourceOf((s) => new Container(new Construct(s, "team"), "web"), "s/team/web").name).toBe("team-web");
});

test("an instance runs unless it is empty or told otherwise", () => {
  const running = (props: object) => resourceOf((s) => new VirtualMachine(s, "it", props)).options?.running;
  expect([{ image: "i" }, {}, { copyOf: "other" }, { image: "i", running: "unmanaged" }].map(running)).toEqual([
    true,
    false,
    true,
    "unmanaged",
  ]);
});

test("profiles keep their order, and an empty list stays empty", () => {
  const profiles = (list: string[]) => resourceOf((s) => new Container(s, "it", { profiles: list })).spec.profiles;
  expect([profiles(["z", "a"]), profiles([])]).toEqual([["z", "a"], []]);
});

test("properties are read when the construct is made", () => {
  const props = { limits: { cpu: 1 } };
  const resource = resourceOf((s) => {
    new Profile(s, "it", props);
    props.limits.cpu = 2;
  });
  expect(resource.spec.config).toEqual({ "limits.cpu": "1" });
});

test("a resource names its project only where that is not the stack's", () => {
  const { manifest } = synthesisOf(
    (s) => ["home", "away", undefined].map((project, index) => new Profile(s, `p${index}`, { project })),
    { project: "home" },
  );
  expect(manifest.stacks[0]!.resources.map(({ project }) => project)).toEqual([undefined, "away", undefined]);
});

test("an output holds any JSON", () => {
  const value = { list: [1, true, null], nested: { text: "é\n" } };
  expect(manifestOf((s) => new Output(s, "it", { value })).stacks[0]!.outputs).toEqual({ it: { value } });
});

describe("lifecycle", () => {
  test("leaves out the defaults, of which a volume's is to be retained", () => {
    const defaults = { removalPolicy: "delete", protect: false, ignoreChanges: [], drift: "revert" } as const;
    expect(resourceOf((s) => new Container(s, "it", defaults)).lifecycle).toBeUndefined();
    expect(resourceOf((s) => new Volume(s, "it", { pool: "p", ...defaults })).lifecycle).toBeUndefined();
    expect(resourceOf((s) => new Volume(s, "it", { pool: "p" })).lifecycle).toEqual({ removalPolicy: "retain" });
  });

  test("keeps the rest", () => {
    const props = { removalPolicy: "retain", protect: true, drift: "keep", movedFrom: "s/old" } as const;
    const ignoreChanges = ["limits.*", "image", "image"];
    expect(resourceOf((s) => new Container(s, "it", { ...props, ignoreChanges })).lifecycle).toEqual({
      ...props,
      ignoreChanges: ["image", "limits.*"],
    });
  });

  test("needs the stack in a former path", () => {
    expect(reportOf((s) => new Container(s, "it", { movedFrom: "old" }))).toEqual([
      expect.stringMatching(/^s\/it movedFrom: Expected a construct path that starts with a stack/),
    ]);
  });

  test("lets only one resource come from a former path", () => {
    expect(reportOf((s) => ["a", "b"].map((id) => new Container(s, id, { movedFrom: "s/old" })))).toEqual([
      's/b movedFrom: s/a has also moved from "s/old". Keep one of them.',
    ]);
  });
});
