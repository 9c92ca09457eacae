import {
  type Container,
  GuestCommand,
  GuestFile,
  InstanceSnapshot,
  Network,
  Profile,
  type Stack,
  Volume,
  VolumeSnapshot,
} from "@lxdcdk/core";
import { expect, it } from "vitest";
import { ALL_CONSENT, Deployer } from "./support/deployer.js";
import { failuresOf, inside } from "./support/guest.js";
import { usually } from "./support/servers.js";
import { container, instanceOn } from "./support/shortcuts.js";
import { exists } from "./support/witness.js";

usually("lxd").describeServers("a server that changes between plan and apply", (server) => {
  const deployer = (name: string) => new Deployer({ env: server.sandbox.env }, name);
  const failed = (text: string | RegExp) =>
    expect.stringMatching(new RegExp(`^failed: .*${new RegExp(text).source}`, "s"));
  const file = (content: string) => (guest: Container) => new GuestFile(guest, "x", { path: "/etc/x", content });

  it.concurrent.each([
    ["update", file("two")],
    ["delete", () => {}],
    [
      "command",
      (guest: Container) => [file("one")(guest), new GuestCommand(guest, "y", { command: ["rm", "/etc/x"] })],
    ],
  ])("leaves alone a stranger that has taken an instance's name: a guest's %s", async (name, next) => {
    const app = deployer(name);
    await app.deploy(inside(file("one")));
    const result = await app.attemptAfter(inside(next), async () => {
      await server.cli("delete", "--force", name);
      await server.cli("launch", "busybox", name);
      await server.sh(name, "printf one >/etc/x");
    });
    expect(Object.values(failuresOf(result))).toEqual([failed("has got another owner since the plan was made")]);
    expect(await server.sh(name, "cat /etc/x")).toBe("one");
    expect(Object.keys((await instanceOn(server, name)).config).join()).not.toContain("lxdcdk");
  });

  it.concurrent.each([
    ["halted", { running: false }],
    ["renamed", { name: "renamed2" }],
  ])("does not stop an instance that has become ephemeral (%s)", async (name, props) => {
    const app = deployer(name);
    await app.deploy(container(name));
    const meddle = () => server.api("PATCH", `/1.0/instances/${name}`, { ephemeral: true });
    const result = await app.attemptAfter(container(name, props), meddle, ALL_CONSENT);
    expect(Object.values(failuresOf(result))).toEqual([failed("it has become ephemeral")]);
    expect((await instanceOn(server, name)).status).toBe("Running");
    await app.deploy(container(name));
  });

  it.concurrent("does not interrupt an instance that was stopped when the edit was rated", async () => {
    const define = (mtu: string) =>
      container("woken", { running: "unmanaged", devices: { eth1: { type: "nic", nictype: "p2p", mtu } } });
    const app = deployer("woken");
    await app.deploy(define("1400"));
    const result = await app.attemptAfter(define("1300"), () => server.cli("start", "woken"));
    expect(failuresOf(result)).toEqual({ "woken/woken": failed("has been started") });
    expect((await app.deploy(define("1300"))).plan.changes).toMatchObject([{ impact: "interrupt" }]);
  });

  it.concurrent("does not change a profile or a network under a user that the plan did not know", async () => {
    const define = (size: number) => (stack: Stack) => {
      new Profile(stack, "shared", { limits: { processes: size } });
      new Network(stack, "sharednet", { config: { "bridge.mtu": `${1300 + size}` } });
    };
    const app = deployer("users");
    await app.deploy(define(100));
    const result = await app.attemptAfter(define(101), () =>
      server.cli("launch", "busybox", "newcomer", "-p", "default", "-p", "shared", "-n", "sharednet"),
    );
    expect(failuresOf(result)).toEqual({
      "users/shared": failed('"newcomer" has come to use the profile'),
      "users/sharednet": failed('"newcomer" has come to use the network'),
    });
    await app.deploy(define(101));
  });

  it.concurrent("does not delete a network with a forward that has been added to it", async () => {
    const app = deployer("children");
    await app.deploy((stack) => new Network(stack, "parentnet", { config: { "ipv4.address": "10.77.0.1/24" } }));
    const forwards = "/1.0/networks/parentnet/forwards";
    const result = await app.attemptAfter(
      () => {},
      () => server.api("POST", forwards, { listen_address: "192.0.2.77" }),
    );
    expect(failuresOf(result)).toEqual({ "children/parentnet": failed("has come to be in the network") });
    expect(await exists(server, `${forwards}/192.0.2.77`)).toBe(true);
  });

  it.concurrent("does not delete an instance or a volume of which another stack has taken a snapshot", async () => {
    const app = deployer("pictured");
    await app.deploy((stack) => {
      for (const name of ["pictured", "unpictured"]) container(name, { running: false })(stack);
      new Volume(stack, "picturedvol", { pool: "default", removalPolicy: "delete" });
    });
    const takeSnapshots = (stack: Stack) => {
      new InstanceSnapshot(stack, "one", { instance: "pictured" });
      new VolumeSnapshot(stack, "two", { volume: Volume.fromName("default", "picturedvol") });
    };
    const result = await app.attemptAfter(
      () => {},
      () => deployer("other").deploy(takeSnapshots),
      ALL_CONSENT,
    );
    expect(failuresOf(result)).toEqual({
      "pictured/pictured": failed("has come to be in the container"),
      "pictured/picturedvol": failed("has come to be in the volume"),
    });
    expect(await exists(server, "/1.0/instances/pictured/snapshots/one")).toBe(true);
    expect(await exists(server, "/1.0/instances/unpictured")).toBe(false);
  });

  it.concurrent("does not delete what has been protected, or made again", async () => {
    const volume = (name: string, protect?: boolean) => (stack: Stack) =>
      new Volume(stack, name, { pool: "default", removalPolicy: "delete", protect });
    const app = deployer("guarded");
    await app.deploy(volume("guarded"));
    const guarded = await app.attemptAfter(
      () => {},
      () => app.deploy(volume("guarded", true)),
      ALL_CONSENT,
    );
    expect(failuresOf(guarded)).toEqual({
      "guarded/guarded": expect.stringMatching(/^failed: Another deploy.*is protected/s),
    });

    const other = deployer("remade");
    const define = container("remade", { running: false });
    await other.deploy(define);
    const remake = () => other.destroy().then(() => other.deploy(define));
    expect(failuresOf(await other.attemptAfter(() => {}, remake, ALL_CONSENT))).toEqual({
      "remade/remade": failed("has been made again"),
    });
  });

  it.concurrent("reports the delete of an instance that has been renamed as failed, and of a deleted one as done", async () => {
    const app = deployer("moved");
    await app.deploy((stack) => ["moved", "gone"].map((name) => container(name, { running: false })(stack)));
    const meddle = () => Promise.all([server.cli("rename", "moved", "elsewhere"), server.cli("delete", "gone")]);
    expect(failuresOf(await app.attemptAfter(() => {}, meddle, ALL_CONSENT))).toEqual({
      "moved/moved": failed('has been renamed to "elsewhere"'),
    });
    expect((await app.plan(() => {})).changes).toEqual([]);
  });
});
