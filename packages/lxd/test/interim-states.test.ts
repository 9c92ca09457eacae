import {
  Container,
  type ContainerProps,
  GuestFile,
  Network,
  NetworkForward,
  type NetworkProps,
  Profile,
  Project,
  VirtualMachine,
} from "@lxdcdk/core";
import { describe, expect, it } from "vitest";
import { type Define, outcomeOf, planOver, resourceAt } from "./planning.js";

const BASE = { profiles: [], rootDisk: { pool: "default" }, image: "debian" };
const server = { drivers: ["lxc", "qemu"], extensions: new Set(["network_forward"]) };

/** The changes from one version of an app to another, in order, each with the interim state that it passes through. */
function changes(app: (isEdited: boolean) => Define, status = "Running") {
  const live = outcomeOf(planOver([], app(false), { server })).map((each) =>
    each.address.kind === "instance" ? resourceAt(each.address, { ...each.body, status }) : each,
  );
  return planOver(live, app(true), { server }).tasks.flatMap(({ change, resource: { interim } }) =>
    change ? { name: change.name, notes: change.notes, interim: interim && Object.fromEntries(interim) } : [],
  );
}

describe("NICs that change networks", () => {
  const moving =
    (after: ContainerProps["nics"], type: NetworkProps = {}) =>
    (isEdited: boolean): Define =>
    (stack) => {
      for (const name of ["one", "two", "three"]) new Network(stack, name, type);
      const nics = isEdited ? after : { eth0: { network: "one" }, eth1: { network: "two" } };
      new Container(stack, "web", { ...BASE, nics });
    };
  const swapped = { eth0: { network: "two" }, eth1: { network: "one" } };

  it("go in turn, so that each keeps its MAC address", () => {
    const shifted = moving({ eth0: { network: "two" }, eth1: { network: "three" } });
    expect(changes(shifted)).toMatchObject([{ interim: { "devices eth1 network": "three" } }]);
  });

  it("swap in one write where the network has no DNS names", () => {
    for (const type of [{ type: "macvlan", parent: "wire" }, { config: { "dns.mode": "none" } }] as NetworkProps[])
      expect(changes(moving(swapped, type))).toMatchObject([{ interim: undefined }]);
  });

  it("swap elsewhere only if their MAC addresses are declared", () => {
    expect(() => changes(moving(swapped))).toThrow("which makes it a new NIC for the guest");
    const fixed = {
      eth0: { network: "two", hwaddr: "00:16:3e:00:00:01" },
      eth1: { network: "one", hwaddr: "00:16:3e:00:00:02" },
    };
    expect(changes(moving(fixed))).toMatchObject([{ interim: { "devices eth0 type": "none" } }]);
  });

  it("count the same when they name their bridge as a parent", () => {
    const app =
      (isEdited: boolean): Define =>
      (stack) => {
        new Network(stack, "one");
        const devices = { [isEdited ? "lan" : "eth0"]: { type: "nic", nictype: "bridged", parent: "one" } } as const;
        new Container(stack, "web", { ...BASE, devices });
      };
    expect(changes(app)).toMatchObject([{ interim: { "devices eth0 type": "none" } }]);
  });

  it("are refused where a profile's new NIC would reach an instance before it leaves that profile", () => {
    const app =
      (isEdited: boolean): Define =>
      (stack) => {
        const network = new Network(stack, "one");
        const profile = new Profile(stack, "wired", { nics: isEdited ? { lan: { network } } : {} });
        new Container(stack, "web", { ...BASE, profiles: isEdited ? [] : [profile], nics: { eth0: { network } } });
      };
    expect(() => changes(app)).toThrow("would have one DNS name");
  });
});

describe("an interim state", () => {
  it("takes from a forward only the ports that lead out of the new subnet", () => {
    const app =
      (isEdited: boolean): Define =>
      (stack) => {
        const network = new Network(stack, "one", { ipv4: { address: isEdited ? "10.0.0.1/25" : "10.0.0.1/24" } });
        const ports = [
          { listenPort: 80, targetAddress: "10.0.0.5" },
          { listenPort: 81, targetAddress: isEdited ? "10.0.0.100" : "10.0.0.200" },
        ];
        new NetworkForward(stack, "public", { network, listenAddress: "198.51.100.1", ports });
      };
    expect(changes(app)[1]?.interim).toMatchObject({ ports: [{ listen_port: "80" }] });
  });

  it("never cuts one instance off while another is rebuilt", () => {
    const app =
      (isEdited: boolean): Define =>
      (stack) => {
        for (const [index, name] of (isEdited ? ["b", "a"] : ["a", "b"]).entries()) {
          const proxies = { http: { listen: `tcp:0.0.0.0:${80 + index}`, connect: "tcp:127.0.0.1:80" } };
          new Container(stack, name, { ...BASE, image: isEdited ? "new" : "old", proxies });
        }
      };
    expect(() => changes(app)).toThrow("would each have to change before the other");
  });

  it("is not needed for a project's new limit where the app's own dependencies put the project first", () => {
    const app =
      (isEdited: boolean): Define =>
      (stack) => {
        const project = new Project(stack, "team", { limits: isEdited ? { containers: 5 } : {} });
        const outside = new Container(stack, "outside", BASE);
        outside.node.addDependency(project);
        new Container(stack, "inside", { ...BASE, project, description: `${isEdited}` }).node.addDependency(outside);
      };
    expect(changes(app)).toEqual(["team", "inside"].map((name) => ({ name, notes: [], interim: undefined })));
  });
});

it("starts a virtual machine before it deletes a file there", () => {
  const app =
    (isEdited: boolean): Define =>
    (stack) => {
      const machine = new VirtualMachine(stack, "vm", { ...BASE, running: true });
      if (!isEdited) new GuestFile(machine, "motd", { path: "/etc/motd", content: "hello" });
    };
  expect(changes(app, "Stopped").map(({ name }) => name)).toEqual(["vm", "/etc/motd"]);
});
