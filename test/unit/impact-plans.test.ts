import { Container, type InstanceProps, Profile, type Stack, VirtualMachine, Volume } from "@lxdcdk/core";
import { type Plan, type PlanOptions, planBetween } from "@lxdcdk/lxd";
import { describe, expect, it } from "vitest";
import { INSTANCE_KEYS } from "../../packages/core/src/catalog/known-keys.js";
import { CONTAINER_KEYS, VIRTUAL_MACHINE_KEYS } from "../../packages/lxd/src/kinds/instance/impacts.js";
import { rater } from "../../packages/lxd/src/model/impact.js";
import { type Define, Deployer, summaryOf } from "../support/deployer.js";

function planOf(before: Define, after: Define, options?: PlanOptions): Plan {
  const manifestOf = (define: Define) => new Deployer({ env: {} }, "shop").synthesize(define).manifest;
  return planBetween(manifestOf(before), manifestOf(after), options);
}

const declarer =
  (Type: typeof Container | typeof VirtualMachine) =>
  (props: InstanceProps = {}, id = "guest") =>
  (stack: Stack) =>
    new Type(stack, id, { image: "debian", rootDisk: { pool: "default", size: "10GiB" }, ...props });
const [machine, container] = [declarer(VirtualMachine), declarer(Container)];

// As the QEMU drivers of LXD 5.0.2 and 6.9 and of Incus 6.0 and 7.3 treat a running machine.
describe("the impact on a virtual machine", () => {
  it.each<[string, InstanceProps]>([
    ["none", { config: { "user.note": "a", "boot.autostart": true, "snapshots.expiry": "1d" } }],
    ["none", { config: { "security.privileged": true, "limits.processes": 9 } }],
    ["none", { config: { "security.protection.delete": true } }],
    ["live", { config: { "security.agent.metrics": false } }],
    ["live", { config: { "security.devlxd": false } }],
    ["live", { nics: { eth1: { network: "lxdbr0" } } }],
    ["live", { mounts: { block: { volume: "disk", pool: "default" } } }],
    ["next-boot", { config: { "security.secureboot": false } }],
    ["next-boot", { config: { "boot.mode": "bios" } }],
    ["next-boot", { environment: { A: "b" } }],
    ["next-boot", { rootDisk: { pool: "default", size: "20GiB" } }],
    ["restart", { limits: { cpu: 4 } }],
    ["restart", { limits: { memory: "4GiB" } }],
    ["restart", { config: { "raw.qemu": "-smbios type=0" } }],
    ["restart", { config: { "security.protection.start": true } }],
    ["restart", { config: { "placement.group": "spread" } }],
    ["restart", { mounts: { folder: { source: "/srv", path: "/srv" } } }],
    ["restart", { devices: { tpm: { type: "tpm" } } }],
  ])("is %s for %j", (impact, props) => {
    const { changes, pendingRestarts } = planOf(machine(), machine(props));
    expect(changes).toMatchObject([{ impact, needs: impact === "restart" ? ["restart"] : [] }]);
    expect(pendingRestarts).toHaveLength(impact === "next-boot" ? 1 : 0);
  });

  it("is none while it is stopped", () => {
    const plan = planOf(machine({ running: false }), machine({ running: false, limits: { memory: "4GiB" } }));
    expect(summaryOf(plan)).toEqual(["update shop/guest none"]);
  });

  it("refuses to shrink its disk", () => {
    const shrunk = machine({ rootDisk: { pool: "default", size: "10GB" } });
    expect(() => planOf(machine(), shrunk)).toThrow("whose disk cannot shrink");
  });

  it("restarts each machine in its turn for a key of their profile", () => {
    const define = (memory: string) => (stack: Stack) => {
      const profiles = [new Profile(stack, "size", { limits: { memory } })];
      for (const id of ["a", "b"]) machine({ profiles }, id)(stack);
    };
    const { changes } = planOf(define("1GiB"), define("2GiB"));
    expect(changes.map(({ name, needs }) => `${name} ${needs}`)).toEqual(["size ", "a restart", "b restart"]);
  });

  it("stops the machines that have a block volume, to grow it", () => {
    const define = (size: string, users: string[]) => (stack: Stack) => {
      const volume = new Volume(stack, "disk", { pool: "default", contentType: "block", size });
      for (const id of users) machine({ mounts: { disk: { volume } } }, id)(stack);
    };
    const grow = (...users: string[]) => planOf(define("1GiB", users), define("2GiB", users));
    expect(grow("a").changes).toMatchObject([{ name: "disk", needs: ["restart"], reaches: [{ name: "a" }] }]);
    expect(grow("a", "b").changes).toMatchObject([{ needs: ["restart"], reaches: [{ name: "a" }, { name: "b" }] }]);
  });
});

describe("the impact tables", () => {
  it("rate an unknown key cautiously, and say so", () => {
    const config = { "future.feature": "on" };
    const fieldsFor = (declare: typeof machine) => planOf(declare(), declare({ config })).changes[0]?.fields;
    expect(fieldsFor(container)).toMatchObject([{ impact: "next-boot", note: "unknown key, rated cautiously" }]);
    expect(fieldsFor(machine)).toMatchObject([{ impact: "restart", note: "unknown key, rated cautiously" }]);
  });

  it("know every key that has a type", () => {
    const unknownTo = (table: typeof CONTAINER_KEYS): string[] =>
      Object.values(INSTANCE_KEYS)
        .flat()
        .filter((key) => rater(table, "data-loss")(key).impact === "data-loss");
    expect(unknownTo(VIRTUAL_MACHINE_KEYS)).toEqual([]);
    const ofMachines =
      /^(agent\.|initial\.|raw\.qemu|limits\.max_bus_ports|security\.(agent|csm|iommu|secureboot|sev))/;
    expect(unknownTo(CONTAINER_KEYS).filter((key) => !ofMachines.test(key))).toEqual([]);
  });

  it("ask for a restart for a NIC that no running container can take", () => {
    const devices = { eth1: { type: "nic", nictype: "ipvlan", parent: "eth0" } } as const;
    expect(summaryOf(planOf(container(), container({ devices })))).toEqual(["restart shop/guest restart"]);
  });

  it("rate a change of profiles by what it brings, and a value that only moves as none", () => {
    const define = (props: InstanceProps) => (stack: Stack) => {
      new Profile(stack, "nested", { config: { "security.nesting": true } });
      container(props)(stack);
    };
    const inherited = define({ profiles: ["nested"] });
    expect(planOf(define({ profiles: [] }), inherited).changes[0]?.fields).toMatchObject([
      { impact: "next-boot", note: "changes security.nesting" },
    ]);
    const own = define({ profiles: [], config: { "security.nesting": true } });
    expect(summaryOf(planOf(own, inherited))).toEqual(["update shop/guest none"]);
  });
});
