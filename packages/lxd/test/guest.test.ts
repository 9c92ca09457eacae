import { App, GuestCommand, GuestFile, Stack, VirtualMachine } from "@lxdcdk/core";
import { synthesize } from "@lxdcdk/core/synth";
import { expect, test } from "vitest";
import { planBetween } from "../src/engine.js";
import { type InstanceState, leasedAddress } from "../src/kinds/instance/addresses.js";

function machine(running: boolean, content?: string) {
  const app = new App();
  const vm = new VirtualMachine(new Stack(app, "s"), "vm", { image: "debian", rootDisk: { pool: "default" }, running });
  if (content !== undefined) {
    const file = new GuestFile(vm, "motd", { path: "/etc/motd", content });
    new GuestCommand(vm, "reload", { command: ["true"], triggers: [file] });
  }
  return synthesize(app).manifest;
}

test("a virtual machine's files can change only while it runs", () => {
  const paths = (after: ReturnType<typeof machine>) =>
    planBetween(machine(true, "a"), after).changes.map(({ path }) => path);
  expect(paths(machine(true, "b"))).toEqual(["s/vm/motd", "s/vm/reload"]);
  expect(paths(machine(false, "a"))).toEqual(["s/vm"]);
  expect(() => paths(machine(false, "b"))).toThrow(
    'cannot be written: the files of virtual machine "vm" can be reached only while it runs',
  );
  expect(() => paths(machine(false))).toThrow("/etc/motd cannot be removed");
});

test("an address is a global and lasting one, of the interface with the NIC's MAC address", () => {
  const nic = { name: "eth0", keys: {}, hwaddr: "00:16:3E:00:00:01" };
  const on = (hwaddr: string, ...addresses: string[]) => ({
    hwaddr,
    addresses: addresses.map((address) => ({
      address,
      family: address.includes(":") ? "inet6" : "inet",
      scope: /^(fe80|169)/.test(address) ? "link" : "global",
    })),
  });
  const stateWith = (...addresses: string[]): InstanceState => ({
    status: "Running",
    pid: 1,
    processes: 1,
    network: { docker0: on("02:42:00:00:00:01", "172.17.0.1"), enp5s0: on("00:16:3e:00:00:01", ...addresses) },
  });
  expect(leasedAddress(nic, "ipv4", stateWith("169.254.0.9", "10.0.0.5", "10.0.0.250"))).toBe("10.0.0.5");
  expect(leasedAddress(nic, "ipv4", stateWith("169.254.0.9"))).toBeUndefined();
  expect(leasedAddress(nic, "ipv6", stateWith("fe80::216:3eff:fe00:1"))).toBeUndefined();
  expect(leasedAddress(nic, "ipv6", stateWith("fd42::9", "fd42::216:3eff:fe00:1", "fd42::7"))).toBe(
    "fd42::216:3eff:fe00:1",
  );
  expect(leasedAddress(nic, "ipv6", stateWith("fd42::9", "fd42::7"))).toBe("fd42::7");
});
