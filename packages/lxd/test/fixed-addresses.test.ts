import { Container, type ContainerProps, Network, type Stack } from "@lxdcdk/core";
import { expect, it } from "vitest";
import { type Define, outcomeOf, planOver } from "./planning.js";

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

it("refuses a swap, a longer ring, and a giver that depends on the taker", () => {
  const before = fleet({ a: 2, b: 3, c: 4 });
  const impasse =
    's/a devices.eth0.ipv4.address: It takes the address 10.0.0.3 on the network "br0" from the container "b"';
  const dependent = (stack: Stack) => {
    const [a, b] = fleet({ a: 3, b: 5, c: 4 })(stack);
    b!.node.addDependency(a!);
  };
  for (const after of [fleet({ a: 3, b: 2, c: 4 }), fleet({ a: 3, b: 4, c: 2 }), dependent]) {
    expect(() => planFrom(before, after)).toThrow(impasse);
  }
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
