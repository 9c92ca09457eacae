import { expect, test } from "vitest";
import { Container, Profile, type Stack } from "../../src/index.js";
import { errorsOf, resourceOf } from "./support.js";

type Override = [path: any, value: any, options?: any];
const PROPS = { limits: { cpu: 1, memory: "1GiB" }, nics: { eth0: { network: "br0", hwaddr: "00:16:3e:00:00:01" } } };

const overriding =
  (Type: typeof Profile | typeof Container, ...overrides: Override[]) =>
  (s: Stack) => {
    const resource = new Type(s, "it", PROPS);
    for (const override of overrides) resource.addOverride(...override);
  };

test("an override sets, adds and removes keys, and leaves their siblings alone", () => {
  const define = overriding(
    Profile,
    [["config", "limits.cpu"], 4],
    [["config", "user.on"], true],
    [["devices", "eth0", "limits.ingress"], "100Mbit"],
    [["devices", "eth0", "hwaddr"], null],
    [["config", "never.set"], null],
  );
  expect(resourceOf(define).spec).toEqual({
    config: { "limits.cpu": "4", "limits.memory": "1GiB", "user.on": "true" },
    devices: { eth0: { type: "nic", network: "br0", "limits.ingress": "100Mbit" } },
  });
});

test("later overrides win, and what is left empty goes", () => {
  const define = overriding(Profile, [["config", "a"], 1], [["config"], null], [["devices", "eth0"], null]);
  expect(resourceOf(define).spec).toEqual({});
});

test("it reaches lists, unknown fields and values that the key's type would refuse", () => {
  const define = overriding(
    Container,
    [["profiles", 1], "extra"],
    [["future", "deep"], { count: 1 }, { unchecked: true }],
    [["config", "limits.memory"], "new syntax"],
  );
  expect(resourceOf(define).spec).toMatchObject({
    profiles: ["default", "extra"],
    future: { deep: { count: 1 } },
    config: { "limits.memory": "new syntax" },
  });
});

test("on an instance, an edit to a device that it lacks is one to its profile's", () => {
  const define = overriding(
    Container,
    [["devices", "root", "size"], "5GiB"],
    [["devices", "eth1", "mtu"], null],
    [["devices", "gpu"], null],
  );
  const { spec, options } = resourceOf(define);
  expect(Object.keys(spec.devices!)).toEqual(["eth0"]);
  expect(options?.deviceOverrides).toEqual({ root: { size: "5GiB" }, eth1: { mtu: null }, gpu: null });
});

test("a path through __proto__ changes only the resource", () => {
  const { spec } = resourceOf(overriding(Profile, [["__proto__", "polluted"], 1, { unchecked: true }]));
  expect(JSON.stringify(spec)).toContain('"__proto__":{"polluted":1}');
  expect("polluted" in {}).toBe(false);
});

test.each<[any, any, string]>([
  ["config.limits.cpu", 1, "Expected a list of keys as the path"],
  [[], 1, "Expected a list of keys as the path"],
  [["config", "limits.cpu", "deeper"], 1, "cannot reach"],
  [["config", "limits", "cpu"], 1, "Expected a string, number or boolean, but got an object"],
  [["config", "a"], undefined, "Expected plain data, but got undefined"],
  [["config", "user.lxdcdk"], "{}", "record of ownership"],
  [["devices", "eht0", "mtu"], 1, "this device has no type"],
  [["description"], 1, "Expected a string"],
  [[..."abcdefghi"], 1, "more than 8 keys"],
])("the override %j = %j is refused", (path, value, message) => {
  expect(errorsOf(overriding(Profile, [path, value]))).toMatchObject([
    { path: "s/it", message: expect.stringContaining(message) },
  ]);
});

test.each<[string[], string]>([
  [["mounts", "data"], "Use the property `mounts`"],
  [["limits", "memory"], "Use the property `limits`"],
  [["lifecycle", "protect"], "Use the properties `protect`"],
  [["future"], "{ unchecked: true }"],
])("a field that the API does not have is refused: %j", (path, mend) => {
  expect(errorsOf(overriding(Container, [path, true]))).toMatchObject([
    { field: path[0], mend: expect.stringContaining(mend) },
  ]);
});

test("a field of the API that no property sets needs no option", () => {
  expect(resourceOf(overriding(Container, [["instance_type"], "c1-m1"])).spec.instance_type).toBe("c1-m1");
});
