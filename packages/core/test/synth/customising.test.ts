import { Construct } from "constructs";
import { expect, it } from "vitest";
import {
  Aspects,
  Container,
  GuestFile,
  Instance,
  Lifecycle,
  Network,
  NetworkAcl,
  NetworkForward,
  NetworkLoadBalancer,
  Profile,
  Secret,
  type Stack,
  StoragePool,
  Volume,
} from "../../src/index.js";
import { manifestOf, reportOf, resourceOf } from "./support.js";

const each = <Value>(define: (stack: Stack) => unknown, read: (resource: any) => Value) =>
  Object.fromEntries(
    manifestOf(define).stacks[0]!.resources.map((resource) => [resource.path.slice(2), read(resource)]),
  );

it("each add method gives the manifest that its property gives", () => {
  const [mount, nic] = [{ volume: Volume.fromName("p", "v"), path: "/v" }, { network: "br0" }];
  const proxy = { listen: "tcp:0.0.0.0:80", connect: "tcp:127.0.0.1:80" };
  const [allow, drop] = [{ action: "allow" }, { action: "drop" }] as const;
  const [place, port] = [
    { network: "br0", listenAddress: "10.0.0.1" },
    { listenPort: 80, targetAddress: "10.0.0.2" },
  ];
  const backend = { name: "a", targetAddress: "10.0.0.2" };
  const added = manifestOf((s) => {
    const web = new Container(s, "web", { environment: { A: 1 } });
    web.addMount("v", mount);
    web.addNic("eth1", nic);
    web.addEnvironment("B", 2);
    web.addProfile(Profile.fromName(s, "big"));
    new Profile(s, "profile").addProxy("http", proxy);
    const acl = new NetworkAcl(s, "acl", { ingress: [allow] });
    acl.addIngress(drop);
    acl.addEgress(allow);
    new Network(s, "br0").addAcl(acl);
    new NetworkForward(s, "forward", place).addPort(port);
    const balancer = new NetworkLoadBalancer(s, "balancer", place);
    balancer.addPort({ listenPort: 81 });
    balancer.addBackend(backend);
  });
  const given = manifestOf((s) => {
    new Container(s, "web", {
      environment: { A: 1, B: 2 },
      mounts: { v: mount },
      nics: { eth1: nic },
      profiles: ["default", "big"],
    });
    new Profile(s, "profile", { proxies: { http: proxy } });
    new Network(s, "br0", { acls: [new NetworkAcl(s, "acl", { ingress: [allow, drop], egress: [allow] })] });
    new NetworkForward(s, "forward", { ...place, ports: [port] });
    new NetworkLoadBalancer(s, "balancer", { ...place, ports: [{ listenPort: 81 }], backends: [backend] });
  });
  expect(added).toEqual(given);
});

it("an addition is checked, and replaces nothing", () => {
  expect(reportOf((s) => new Container(s, "it").addNic("eth0", { netwrk: "a" } as any))[0]).toMatch(
    /nics.eth0.netwrk.*"network"/,
  );
  expect(reportOf((s) => new Container(s, "it", { environment: { A: 1 } }).addEnvironment("A", 2))).toEqual([
    expect.stringContaining("environment.A: It has one"),
  ]);
});

it("a default gives way to a property, an override and a profile of the app", () => {
  const define = (s: Stack) => {
    Aspects.of(s).add({ visit: (it) => void (Instance.is(it) && it.setDefault("limits.memory", "512MiB")) });
    new Container(s, "plain");
    new Container(s, "own", { limits: { memory: "1GiB" } });
    new Container(s, "overridden").addOverride(["config", "limits.memory"], "2GiB");
    new Container(s, "named", { profiles: ["big"] });
    new Container(s, "heir").addProfile(new Profile(s, "big", { limits: { memory: "4GiB" } }));
  };
  expect(each(define, ({ spec }) => spec.config?.["limits.memory"])).toEqual({
    plain: "512MiB",
    own: "1GiB",
    overridden: "2GiB",
    big: "4GiB",
  });
});

it("a declared key can be read, and used again with its secret", () => {
  const { spec } = resourceOf((s) => {
    const first = new Profile(s, "first", { limits: { cpu: 2 }, environment: { URL: `db:${Secret.fromEnv("P")}` } });
    const config = Object.fromEntries(
      ["limits.cpu", "environment.URL", "constructor"].map((key) => [`user.${key}`, first.declaredConfig(key)]),
    );
    new Profile(s, "it", { config });
  });
  expect(spec.config).toEqual({
    "user.limits.cpu": "2",
    "user.environment.URL": { $token: "join", parts: ["db:", { $token: "secret", from: "env", name: "P" }] },
  });
});

it("a lifecycle covers all under a construct, and the nearest setting counts", () => {
  const define = (s: Stack) => {
    const service = new Construct(s, "new");
    Lifecycle.of(service).protect().drift("keep").ignoreChanges("user.*").movedFrom("old/api");
    const db = new Container(service, "db", { protect: false, ignoreChanges: ["image"] });
    Lifecycle.of(new GuestFile(db, "conf", { path: "/a", content: "" })).protect(false);
    Lifecycle.of(new Volume(s, "cache", { pool: "default" })).removalPolicy("delete");
  };
  expect(each(define, ({ lifecycle }) => lifecycle)).toEqual({
    "new/db": { protect: true, drift: "keep", ignoreChanges: ["image", "user.*"], movedFrom: "old/api/db" },
    "new/db/conf": { ignoreChanges: ["user.*"], movedFrom: "old/api/db/conf" },
  });
  expect(reportOf((s) => Lifecycle.of(s).removalPolicy("keep" as any))).toEqual([
    expect.stringContaining("s removalPolicy:"),
  ]);
});

it("a default name is shortened only where it would be refused for its length", () => {
  const names = each(
    (s) => {
      const scope = new Construct(s, "a-rather-long-service");
      for (const id of ["front", "back"]) new Network(scope, id);
      new Network(scope, "ovn", { type: "ovn" });
      new Container(scope, "x".repeat(60));
    },
    ({ name }) => name,
  );
  expect(Object.values(names)).toEqual([
    "a-rather-6fad65",
    "a-rather-93e6e1",
    "a-rather-long-service-ovn",
    expect.stringMatching(/^a-rather-long-service-x{34}-[\da-f]{6}$/),
  ]);
  expect(reportOf((s) => new Network(s, "it", { name: "a-rather-long-name" }))).toHaveLength(1);
});

it("what the app does not declare can be referred to and read", () => {
  const { pool, spec } = resourceOf((s) => {
    const tank = StoragePool.fromName(s, "tank");
    expect(Volume.fromName(s, tank, "a")).toEqual(Volume.fromName("tank", "a"));
    new Volume(s, "it", { pool: tank, description: tank.configValue("source") });
  });
  expect([pool, spec.description]).toMatchObject([
    "tank",
    { key: "source", of: { kind: "storage-pool", name: "tank" } },
  ]);
});
