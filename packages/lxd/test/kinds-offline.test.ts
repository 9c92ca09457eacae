import {
  App,
  AuthIdentity,
  ClusterGroup,
  Container,
  Image,
  InstanceSnapshot,
  ServerConfig,
  Stack,
  StorageBucket,
  VirtualMachine,
  type VirtualMachineProps,
  Volume,
} from "@lxdcdk/core";
import { synthesize } from "@lxdcdk/core/synth";
import { planBetween } from "@lxdcdk/lxd";
import { describe, expect, it } from "vitest";

type Define = (stack: Stack) => unknown;

function changes(before: Define, after: Define): string[] {
  const manifestOf = (define: Define) => {
    const app = new App();
    define(new Stack(app, "s"));
    return synthesize(app).manifest;
  };
  return planBetween(manifestOf(before), manifestOf(after)).changes.map(({ action, impact }) => `${action} ${impact}`);
}

describe("a plan without a server", () => {
  it("takes what is not declared to exist, and sees no change in an app that is the same", () => {
    const app: Define = (stack) => {
      new Image(stack, "base", { from: "images:debian/12", aliases: ["stable"] });
      new Image(stack, "golden", { instance: "builder/baked" });
      new Container(stack, "copy", { copyOf: "db/monday", rootDisk: { pool: "default" } });
      new Volume(stack, "scratch", { pool: "default", copyOf: "data" });
      new InstanceSnapshot(stack, "clean", { instance: "db" });
      new ServerConfig(stack, "api", { config: { "core.https_address": ":8443" } });
      new AuthIdentity(stack, "kim", { method: "oidc", groups: ["admins"] });
    };
    expect(changes(() => {}, app)).toEqual(Array(7).fill("create none"));
    expect(changes(app, app)).toEqual([]);
  });

  it("replaces an image whose source changes", () => {
    const image =
      (from: string): Define =>
      (stack) =>
        new Image(stack, "base", { from });
    expect(changes(image("images:debian/12"), image("images:debian/13"))).toEqual(["replace none"]);
  });

  it("lets a cluster group go", () => {
    expect(
      changes(
        (stack) => new ClusterGroup(stack, "gpu", { members: ["m1"] }),
        () => {},
      ),
    ).toEqual(["delete none"]);
  });

  it("retains a bucket, and refuses to rename one", () => {
    const bucket =
      (name: string): Define =>
      (stack) =>
        new StorageBucket(stack, "it", { name, pool: "default" });
    expect(changes(bucket("media"), () => {})).toEqual(["retain none"]);
    expect(() => changes(bucket("media"), bucket("pictures"))).toThrow("a new one would be empty");
  });
});

describe("a running virtual machine", () => {
  const machine =
    (props: VirtualMachineProps): Define =>
    (stack) =>
      new VirtualMachine(stack, "vm", {
        image: "images:debian/12",
        rootDisk: { pool: "default", size: "10GiB" },
        ...props,
      });

  it("must restart for a key that the server does not store while it runs", () => {
    expect(changes(machine({}), machine({ config: { "raw.qemu": "-no-reboot" } }))).toEqual(["restart restart"]);
    expect(changes(machine({}), machine({ config: { "user.note": "hello" } }))).toEqual(["update none"]);
  });

  it("cannot have its disk shrunk", () => {
    expect(() => changes(machine({}), machine({ rootDisk: { pool: "default", size: "5GiB" } }))).toThrow(
      "cannot shrink",
    );
  });
});
