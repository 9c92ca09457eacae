import { Container, type ContainerProps, Network, type Stack } from "@lxdcdk/core";
import fc from "fast-check";
import { expect, it } from "vitest";
import type { Draft } from "../src/plan/draft.js";
import { type Define, outcomeOf, planOver, SEEDED } from "./planning.js";

const fleet = (nics: Record<string, number | object>) => (stack: Stack) => {
  for (const name of ["br0", "br1"]) new Network(stack, name);
  return Object.entries(nics).map(([name, nic]) => {
    const eth0 = { network: "br0", ...(typeof nic === "number" ? { ipv4Address: `10.0.0.${nic}` } : nic) };
    const props: ContainerProps = { profiles: [], rootDisk: { pool: "default" }, nics: { eth0 } };
    return new Container(stack, name, props);
  });
};
const planFrom = (before: Define, after: Define) => planOver(outcomeOf(planOver([], before)), after);
const waitsIn = ({ tasks }: ReturnType<typeof planOver>) =>
  tasks.flatMap(({ resource, after }) =>
    after
      .filter(({ kind }) => kind.name === "instance")
      .map(({ address }) => `${resource.address.name} after ${address.name}`),
  );

it("has an instance wait for the one that gives up its address", () => {
  const before = fleet({ a: 2, b: 3, c: 4 });
  expect(waitsIn(planFrom(before, fleet({ a: 3, b: 4, c: 5 })))).toEqual(["b after c", "a after b"]);
  expect(waitsIn(planFrom(before, fleet({ a: 2, b: 3, d: 4 })))).toEqual(["d after c"]);
  expect(waitsIn(planFrom(before, fleet({ a: 5, b: 6, c: 7 })))).toEqual([]);
});

it("breaks a swap, a longer ring, and a giver that depends on the taker, with one interim state each", () => {
  const before = fleet({ a: 2, b: 3, c: 4 });
  const dependent = (stack: Stack) => {
    const [a, b] = fleet({ a: 3, b: 5, c: 4 })(stack);
    b!.node.addDependency(a!);
  };
  for (const after of [fleet({ a: 3, b: 2, c: 4 }), fleet({ a: 3, b: 4, c: 2 }), dependent]) {
    const { changes } = planFrom(before, after).plan;
    expect([changes[0]?.name, changes.flatMap(({ notes }) => notes)]).toEqual([
      "a",
      ['First, the container "b" gives up the address 10.0.0.3 on the network "br0".'],
    ]);
  }
});

it("never has two instances hold one address, whatever the permutation and the dependencies", () => {
  const names = ["a", "b", "c", "d", "e"];
  const before = fleet(Object.fromEntries(names.map((name, index) => [name, index + 2])));
  const addresses = fc.shuffledSubarray([2, 3, 4, 5, 6, 7], { minLength: 5, maxLength: 5 });
  const pairs = fc.array(fc.subarray([0, 1, 2, 3, 4], { minLength: 2, maxLength: 2 }), { maxLength: 4 });
  const id = "devices eth0 ipv4.address";
  const check = (wanted: number[], dependencies: number[][]) => {
    const { tasks, resources } = planFrom(before, (stack) => {
      const all = fleet(Object.fromEntries(names.map((name, index) => [name, wanted[index]!])))(stack);
      for (const [first, second] of dependencies) all[second!]!.node.addDependency(all[first!]!);
    });
    const held = new Map(resources.map((resource) => [resource, resource.before?.get(id)]));
    const order = tasks.map(({ resource }) => resource.address.name);
    for (const [first, second] of dependencies) {
      if (order.length > 0) expect(order.indexOf(names[first!]!)).toBeLessThan(order.indexOf(names[second!]!));
    }
    for (const { resource } of tasks.filter(({ change }) => change)) {
      for (const { resource: other } of (resource as Draft).goesBefore ?? []) held.set(other, undefined);
      held.delete(resource);
      expect([...held.values()]).not.toContain(resource.after?.get(id));
      held.set(resource, resource.after?.get(id));
    }
    for (const [resource, address] of held) expect(address).toBe(resource.after?.get(id));
  };
  fc.assert(fc.property(addresses, pairs, check), SEEDED);
});

it("refuses an address that another instance keeps, however it is spelt", () => {
  expect(() => planFrom(fleet({ a: 2 }), fleet({ a: 2, b: 2 }))).toThrow(
    /^s\/b devices.eth0.ipv4.address: The container "a" has the address 10.0.0.2 on the network "br0" too/,
  );
  const twins = fleet({ a: { ipv6Address: "fd42::a" }, b: { ipv6Address: "FD42:0::A" } });
  expect(() => planOver([], twins)).toThrow("has the address fd42::a");
});

it("allows one address on two networks, and on two VLANs", () => {
  const ipv4Address = "10.0.0.2";
  const apart = fleet({ a: 2, b: { ipv4Address, network: "br1" }, c: { ipv4Address, config: { vlan: 2 } } });
  expect(planOver([], apart).plan.changes).toHaveLength(5);
});
