import { Container, type ContainerProps, Network, type Stack, StoragePool, Volume } from "@lxdcdk/core";
import { describe, expect, it } from "vitest";
import { ServerError } from "../src/client/index.js";
import { fixedAddress } from "../src/kinds/instance/addresses.js";
import { withWrites } from "../src/model/fields.js";
import type { Live } from "../src/model/live.js";
import { type Define, outcomeOf, planOver, stored } from "./planning.js";

// What the source of LXD 6.9 and Incus 7.3 says, and the daemons of the other tests cannot show.

/** What an app leaves on a server that sets this field of this kind by itself, or drops it. */
function deployed(define: Define, kind?: string, id = "", after?: string): Live[] {
  return outcomeOf(planOver([], define)).map((live) =>
    live.address.kind === kind ? stored(live.address, withWrites(live.fields, [{ id, after }]), live.marker) : live,
  );
}

const changesOf = (...args: Parameters<typeof planOver>) => planOver(...args).plan.changes;
const editsOf = (...args: Parameters<typeof planOver>) =>
  changesOf(...args).flatMap(({ fields }) => fields.map(({ path }) => path.at(-1)));

describe("a root disk's initial values, which LXD does not store", () => {
  const KEY = "initial.zfs.blocksize";
  const app =
    (value: string, props: ContainerProps = {}) =>
    (stack: Stack) =>
      new Container(stack, "web", {
        image: "debian",
        devices: { root: { type: "disk", path: "/", pool: "default", [KEY]: value } },
        ...props,
      });
  const made = deployed(app("16KiB"), "instance", `devices root ${KEY}`);
  const stopped = { running: "unmanaged" } as const;

  it("are no drift, and are not sent with other changes", () => {
    expect(editsOf(made, app("16KiB", stopped))).toEqual([]);
    expect(editsOf(made, app("16KiB", { ...stopped, limits: { cpu: 2 } }))).toEqual(["limits.cpu"]);
  });

  it("cannot change in place", () => {
    for (const live of [made, deployed(app("16KiB"))]) {
      expect(() => planOver(live, app("32KiB"))).toThrow(`s/web devices.root.${KEY}: This can be set only when`);
    }
  });

  it("are given to a new root disk", () => {
    expect(editsOf(made, app("16KiB", { ...stopped, image: "alpine" }))).toEqual(["image", KEY]);
  });
});

describe("the volume of a dependent disk", () => {
  const app =
    (name: string | undefined, removalPolicy: "retain" | "delete" = "retain", image = "debian") =>
    (stack: Stack) => {
      new Volume(stack, "data", { pool: "default", removalPolicy });
      const data = { type: "disk", pool: "default", source: "data", path: "/data", dependent: true };
      if (name) new Container(stack, "web", { name, image, rootDisk: { pool: "default" }, devices: { data } });
    };

  it("is marked by the server, which is no drift", () => {
    expect(editsOf(deployed(app("web"), "volume", "config dependent", "true"), app("web"))).not.toContain("dependent");
  });

  it("keeps its instance from being deleted, unless it is to go too", () => {
    const message = 's/web devices.data.dependent: The server would delete the volume "data" with this instance.';
    for (const define of [app(undefined), () => {}, app("other", "retain", "alpine")]) {
      expect(() => planOver(deployed(app("web")), define)).toThrow(message);
    }
    expect(changesOf(deployed(app("web", "delete")), () => {})).toMatchObject([
      { action: "delete" },
      { action: "delete" },
    ]);
  });
});

describe("keys that a storage driver settles", () => {
  const pool = (driver: string, config: Record<string, string>) => (stack: Stack) =>
    new StoragePool(stack, "fast", { driver, config });
  const volume = (config: Record<string, string>) => (stack: Stack) =>
    new Volume(stack, "data", { pool: "fast", config });

  it.each([
    ["lvm", "lvm.thinpool_metadata_size", "1GiB"],
    ["pure", "pure.mode", "iscsi"],
    ["linstor", "linstor.resource_group.place_count", "3"],
    ["cephobject", "cephobject.user.name", "rgw"],
  ])("stay on a %s pool when %s leaves the code", (driver, key, value) => {
    expect(editsOf(deployed(pool(driver, { [key]: value })), pool(driver, {}))).toEqual([]);
  });

  it("are refused in the plan where the server would refuse them", () => {
    expect(() => planOver(deployed(volume({ "lvm.stripes": "2" })), volume({ "lvm.stripes": "4" }))).toThrow(
      "s/data lvm.stripes: This can be set only when",
    );
  });
});

it.each([
  ["ovn", []],
  ["bridge", ["bridge.mtu"]],
] as const)("unsets the MTU of a network of type %s only if the server would not pick another", (type, edits) => {
  const app = (config: Record<string, number>) => (stack: Stack) => new Network(stack, "net0", { type, config });
  expect(editsOf(deployed(app({ "bridge.mtu": 1400 })), app({}))).toEqual(edits);
});

it("gives a NIC's fixed address without its prefix length", () => {
  expect(fixedAddress({ name: "eth0", keys: { "ipv4.address": "10.0.0.5/24" } }, "ipv4")).toBe("10.0.0.5");
});

it("says how large a request may be", () => {
  expect(new ServerError(400, "http: request body too large").message).toContain("at most 1 MiB");
});
