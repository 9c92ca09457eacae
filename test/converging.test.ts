import {
  Container,
  type ContainerProps,
  Network,
  Profile,
  Project,
  type Stack,
  StoragePool,
  Volume,
} from "@lxdcdk/core";
import { expect, it, onTestFinished } from "vitest";
import { ALL_CONSENT, Deployer, summaryOf } from "./support/deployer.js";
import { startProxy } from "./support/proxy.js";
import { usually } from "./support/servers.js";
import { exists, fieldsOf, identityOf } from "./support/witness.js";

const container =
  (name: string, props: ContainerProps = {}) =>
  (stack: Stack) =>
    new Container(stack, name, { image: "busybox", ...props });

usually("lxd").describeServers("converging", (server) => {
  const deployer = (name: string, project?: string) => new Deployer({ env: server.sandbox.env }, name, { project });

  it("changes a running container in place, and unsets what leaves the code", async () => {
    const shop = deployer("inplace");
    await shop.deploy(container("web", { limits: { cpu: 1 }, config: { "user.note": "a" } }));
    const before = await identityOf(server, "web");
    const raised = { limits: { cpu: 2 }, privileged: true, config: { "security.nesting": true } };
    await shop.deploy(container("web", { ...raised, config: { ...raised.config, "user.note": "a" } }));
    const { plan } = await shop.deploy(container("web", raised));
    expect(fieldsOf(plan)).toEqual(["user.note: a -> null (code)"]);
    expect((await server.api("GET", "/1.0/instances/web")).config).not.toHaveProperty(["user.note"]);
    expect(await identityOf(server, "web")).toEqual(before);
    await shop.destroy();
  });

  it("orders work by plain names, detaches before it deletes, and writes nothing the second time", async () => {
    const proxy = await startProxy(server.sandbox);
    onTestFinished(() => proxy.close());
    const define = (withExtra: boolean) => (stack: Stack) => {
      for (const name of ["a", "b"]) {
        const profiles = withExtra ? ["base", "extra"] : ["base"];
        new Container(stack, name, {
          image: "busybox",
          profiles,
          mounts: { data: { volume: "data", pool: "default", path: "/data" } },
        });
      }
      new Profile(stack, "base", { rootDisk: { pool: "default" }, nics: { eth0: { network: "mainbr" } } });
      if (withExtra) new Profile(stack, "extra", { nics: { eth1: { network: "extrabr" } } });
      if (withExtra) new Network(stack, "extrabr", { ipv4: { address: "10.61.2.1/24" }, ipv6: "none" });
      new Network(stack, "mainbr", { ipv4: { address: "10.61.1.1/24" }, ipv6: "none" });
      new Volume(stack, "data", { pool: "default", removalPolicy: "delete" });
      new Project(stack, "team", { features: { images: false } });
    };
    const shop = new Deployer({ env: proxy.env }, "named", { project: "team" });
    await shop.deploy(define(true));
    expect(await server.sh("a", "ls /sys/class/net", "team")).toContain("eth1");

    proxy.reset();
    await shop.deploy(define(true));
    expect(proxy.requests.length).toBeGreaterThan(0);
    expect(proxy.requests.filter(({ isWrite }) => isWrite)).toEqual([]);

    const { plan } = await shop.deploy(define(false));
    expect(plan.changes.map(({ action, name }) => `${action} ${name}`)).toEqual([
      ...["update a", "update b", "delete extra", "delete extrabr"],
    ]);
    await shop.destroy({ includeRetained: false });
    expect([await exists(server, "/1.0/projects/team"), await exists(server, "/1.0/networks/mainbr")]).toEqual([
      false,
      false,
    ]);
  });

  it("reports why a container cannot start, skips only its dependents, and finishes once it is mended", async () => {
    const define = (config: object) => (stack: Stack) => {
      const broken = container("broken", { config })(stack);
      container("after")(stack).node.addDependency(broken);
      new Profile(stack, "unrelated");
    };
    const shop = deployer("mended");
    // Not a failing pre-start hook: LXD 5.0 then waits 30 s for a lock that the start itself holds.
    const { ok, outcomes } = await shop.attempt(define({ "raw.lxc": "lxc.init.cmd=/no-such-init" }));
    expect(ok).toBe(false);
    expect(Object.fromEntries(outcomes.map(({ change, status }) => [change.name, status]))).toEqual({
      ...{ broken: "failed", after: "skipped", unrelated: "done" },
    });
    expect(outcomes.find(({ status }) => status === "failed")?.reason).toMatch(
      /could not start.*lxc\.log.*no-such-init/s,
    );

    // The server calls it running while it cleans up after the attempt.
    await expect
      .poll(() => server.api("GET", "/1.0/instances/broken"), { timeout: 60_000 })
      .toMatchObject({ status: "Stopped", config: { "volatile.last_state.power": "STOPPED" } });
    const { plan } = await shop.deploy(define({}));
    expect(summaryOf(plan)).toEqual(["create mended/after none", "update mended/broken none"]);
    expect(await server.sh("broken", "echo up")).toBe("up");
    await shop.destroy();
  });

  it("counts what is gone as deleted, and offers to make it again", async () => {
    const define = (stack: Stack) => [container("fleeting", { ephemeral: true })(stack), container("lost")(stack)];
    const shop = deployer("gone");
    await shop.deploy(define);
    const destroy = async (meanwhile: () => Promise<unknown>) =>
      shop.withEngine(async (engine) => {
        const deployment = await engine.planDestroy([{ name: "gone" }]);
        await meanwhile();
        return deployment.apply();
      });
    await server.cli("delete", "--force", "lost");
    expect(summaryOf((await shop.deploy(define)).plan)).toEqual(["create gone/lost none"]);
    expect((await destroy(() => server.cli("delete", "--force", "lost"))).ok).toBe(true);
    expect(await exists(server, "/1.0/instances/fleeting")).toBe(false);
  });

  it("takes copies made by hand for foreign", async () => {
    const shop = deployer("copied");
    await shop.deploy((stack) => [container("original")(stack), new Volume(stack, "files", { pool: "default" })]);
    await server.cli("copy", "original", "copy");
    await server.cli("storage", "volume", "copy", "default/files", "default/backup");
    const copies = () =>
      Promise.all(
        ["instances/copy", "storage-pools/default/volumes/custom/backup"].map((path) =>
          server.api("GET", `/1.0/${path}`),
        ),
      );
    const before = await copies();
    expect((await shop.destroy()).changes.map(({ name }) => name).sort()).toEqual(["files", "original"]);
    expect(await copies()).toEqual(before);
    await server.cli("delete", "copy");
  });

  it("edits the default profile, and puts it back before the pool goes", async () => {
    const read = async () => ({ ...(await server.api("GET", "/1.0/profiles/default")), used_by: undefined });
    const original = await read();
    const shop = deployer("shared");
    const { plan } = await shop.deploy((stack) => {
      const pool = new StoragePool(stack, "fast", { driver: "dir" });
      new Profile(stack, "default", { rootDisk: { pool, size: "1GiB" }, limits: { cpu: 1 } });
      container("onfast")(stack);
    });
    expect(plan.changes.flatMap(({ needs }) => needs)).toEqual([]);
    expect((await read()).devices).toEqual({
      ...original.devices,
      root: { type: "disk", path: "/", pool: "fast", size: "1GiB" },
    });
    await shop.destroy();
    expect(await read()).toEqual(original);
    expect(await exists(server, "/1.0/storage-pools/fast")).toBe(false);
  });

  it("gives the default profile of a new project its devices", async () => {
    const shop = deployer("fresh", "fresh");
    await shop.deploy((stack) => {
      new Project(stack, "fresh", { features: { images: false } });
      new Profile(stack, "default", { rootDisk: { pool: "default" } });
      container("inside")(stack);
    });
    expect(await server.sh("inside", "echo up", "fresh")).toBe("up");
    await shop.destroy();
    expect(await exists(server, "/1.0/projects/fresh")).toBe(false);
  });

  it("overrides one key of a profile's NIC, and follows the profile in the others", async () => {
    const define = (egress: string) => (stack: Stack) => {
      const network = new Network(stack, "hatchbr", { ipv4: { address: "10.61.3.1/24" }, ipv6: "none" });
      const config = { "limits.ingress": "10Mbit", "limits.egress": egress };
      const profile = new Profile(stack, "hatch", {
        rootDisk: { pool: "default" },
        nics: { eth0: { network, config } },
      });
      profile.addOverride(["devices", "eth0", "boot.priority"], "3");
      new Container(stack, "hatched", { profiles: [profile] }).addOverride(
        ["devices", "eth0", "limits.ingress"],
        "20Mbit",
      );
    };
    const shop = deployer("hatch");
    for (const egress of ["1Mbit", "2Mbit"]) {
      await shop.deploy(define(egress));
      expect((await server.api("GET", "/1.0/instances/hatched")).expanded_devices.eth0).toMatchObject({
        ...{
          type: "nic",
          network: "hatchbr",
          "boot.priority": "3",
          "limits.ingress": "20Mbit",
          "limits.egress": egress,
        },
      });
    }
    await shop.destroy();
  });

  it("refuses a missing reference, a delete without consent, and one that would break something foreign", async () => {
    const shop = deployer("careful");
    await expect(shop.plan(container("nowhere", { profiles: ["default", "absent"] }))).rejects.toThrow(
      'careful/nowhere profiles: The profile "absent" is neither declared nor on the server.',
    );
    const withProfile = (stack: Stack) => new Profile(stack, "lent");
    await shop.deploy((stack) => [withProfile(stack), new Container(stack, "precious")]);
    await expect(shop.attempt(withProfile)).rejects.toThrow("careful/precious: This needs consent");
    expect(await exists(server, "/1.0/instances/precious")).toBe(true);

    await server.cli("init", "--empty", "borrower", "--profile", "default", "--profile", "lent");
    await expect(shop.attempt(() => {}, ALL_CONSENT)).rejects.toThrow('would take or break container "borrower"');
    await server.cli("delete", "borrower");
    await shop.deploy(() => {}, ALL_CONSENT);
  });
});
