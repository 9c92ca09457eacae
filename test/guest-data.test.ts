import { type Container, GuestDirectory, GuestFile, type GuestFileProps, type Stack, Volume } from "@lxdcdk/core";
import { ConsentError } from "@lxdcdk/lxd";
import { expect, it } from "vitest";
import { ALL_CONSENT, type Define, Deployer, summaryOf } from "./support/deployer.js";
import { changedFields, failuresOf } from "./support/guest.js";
import { usually } from "./support/servers.js";
import { container } from "./support/shortcuts.js";

/** A container named like its stack, with the retained volume `STACK-data` at /data. */
const database =
  (fill: (db: Container) => unknown = () => {}): Define =>
  (stack: Stack) => {
    const volume = new Volume(stack, "data", { name: `${stack.node.id}-data`, pool: "default" });
    fill(container("db", { name: stack.node.id, mounts: { data: { volume, path: "/data" } } })(stack));
  };
const withFile = (props: Partial<GuestFileProps>): Define =>
  database((db) => new GuestFile(db, "file", { path: "/data/users.db", content: "seed", ...props }));
const WRITE_ONCE = { ignoreChanges: ["content"] };

usually("lxd").describeServers("a guest's data in managed files", (server) => {
  const deployer = (name: string) => new Deployer({ env: server.sandbox.env }, name);

  it.concurrent("writes a write-once file only where there is none, and leaves it when it leaves the code", async () => {
    const app = deployer("once");
    await app.deploy(withFile(WRITE_ONCE));
    await server.sh("once", "echo rows >/data/users.db");
    await app.deploy(withFile(WRITE_ONCE), { replace: ["once/db"], ...ALL_CONSENT, adopt: [] });
    await app.destroy({ includeRetained: false });
    await app.deploy(withFile(WRITE_ONCE));
    expect(await server.sh("once", "cat /data/users.db")).toBe("rows");

    await app.deploy(database());
    expect(await server.sh("once", "cat /data/users.db")).toBe("rows");
  });

  it.concurrent.each([
    ["edited", {}],
    ["filled", WRITE_ONCE],
  ])("deletes a removed file only while it holds what was written (%s)", async (name, props) => {
    const app = deployer(name);
    await app.deploy(withFile(props));
    expect(summaryOf((await app.deploy(database())).plan)).toEqual([`delete ${name}/db/file live`]);
    expect(await server.sh(name, "ls -A /data")).toBe("");

    await app.deploy(withFile(props));
    const late = await app.attemptAfter(database(), () => server.sh(name, "printf rows >/data/users.db"));
    expect(failuresOf(late)).toEqual({ [`${name}/db/file`]: expect.stringMatching(/changed in the guest since/) });
    const { plan } = await app.deploy(database());
    expect(summaryOf(plan)).toEqual([`release ${name}/db/file none`]);
    expect(plan.notices).toMatchObject([{ message: expect.stringMatching(/users.db stays on the volume/) }]);
    expect(await server.sh(name, "cat /data/users.db")).toBe("rows");
  });

  it.concurrent("takes content or an owner on a foreign volume only with --adopt, also where no plan can see it", async () => {
    await server.cli("storage", "volume", "create", "default", "theirs");
    await server.cli("launch", "busybox", "keeper");
    await server.cli("storage", "volume", "attach", "default", "theirs", "keeper", "v", "/v");
    await server.sh(
      "keeper",
      "cd /v; printf rows >db; printf same >same; mkdir dir; mkdir -m 700 private; : >private/x; : >dir/x;  chown 7:7 db dir",
    );
    const state = () => server.sh("keeper", "cd /v; cat db; stat -c ' %u' db dir | tr -d '\\n'");
    const define = (stack: Stack) => {
      const mounts = { data: { volume: Volume.fromName("default", "theirs"), path: "/data" } };
      const guest = container("c", { name: "taker", mounts })(stack);
      new GuestFile(guest, "db", { path: "/data/db", content: "seed" });
      new GuestFile(guest, "same", { path: "/data/same", content: "same" });
      new GuestDirectory(guest, "dir", { path: "/data/dir" });
      new GuestDirectory(guest, "private", { path: "/data/private" });
    };
    const app = deployer("taker");

    const first = await app.attempt(define);
    expect(first.plan.changes.find(({ path }) => path === "taker/c/db")?.notes.join()).toContain("needs --adopt");
    expect(failuresOf(first)).toEqual({
      "taker/c/db": expect.stringMatching(/with other content.*--adopt taker\/c\/db/s),
      "taker/c/dir": expect.stringMatching(/with the owner 7:7.*--adopt taker\/c\/dir/s),
      "taker/c/private": expect.stringContaining("with the mode 0700"),
    });
    await expect(app.attempt(define)).rejects.toThrow(ConsentError);
    expect(await state()).toBe("rows 7 7");

    const { plan } = await app.deploy(define, { adopt: ["taker/c/db", "taker/c/dir", "taker/c/private"] });
    expect(changedFields(plan, "taker/c/db")).toMatchObject({ content: { before: "rows", after: "seed" } });
    expect(await state()).toBe("seed 0 0");
  });

  it.concurrent("overwrites a guest's edit only once a plan has shown it", async () => {
    const app = deployer("shown");
    await app.deploy(withFile({ content: "one" }));
    const edit = () => server.sh("shown", "printf rows >/data/users.db");
    expect(failuresOf(await app.attemptAfter(withFile({ content: "two" }), edit))).toEqual({
      "shown/db/file": expect.stringContaining("that the plan did not show"),
    });
    expect(await server.sh("shown", "cat /data/users.db")).toBe("rows");

    const { plan } = await app.deploy(withFile({ content: "two" }));
    expect(changedFields(plan, "shown/db/file").content).toMatchObject({
      before: "rows",
      note: "also changed in the guest",
    });
    await edit();
    const append = () => server.sh("shown", "printf more >>/data/users.db");
    expect(Object.keys(failuresOf(await app.attemptAfter(withFile({ content: "two" }), append)))).toEqual([
      "shown/db/file",
    ]);
    const reverted = await app.deploy(withFile({ content: "two" }));
    expect(changedFields(reverted.plan, "shown/db/file").content).toMatchObject({ before: "rowsmore", cause: "drift" });
  });

  it.concurrent("does not take a restored instance's word for what is on its volume", async () => {
    const app = deployer("restored");
    await app.deploy(database());
    await server.api("POST", "/1.0/instances/restored/snapshots", { name: "early" });
    await app.deploy(withFile({}));
    await server.sh("restored", "printf rows >/data/users.db");
    await server.api("PUT", "/1.0/instances/restored", { restore: "early" });

    await expect(app.attempt(withFile({}))).rejects.toThrow("restored/db/file: This needs consent: adopt");
    await app.deploy(withFile(WRITE_ONCE));
    expect(await server.sh("restored", "cat /data/users.db")).toBe("rows");
  });

  it.concurrent("follows a link onto a volume, and replaces an image's file without consent", async () => {
    const app = deployer("linked");
    await app.deploy(database());
    await server.sh("linked", "mkdir /data/real; printf rows >/data/real/db; ln -s /data/real /link");
    await expect(app.attempt(withFile({ path: "/link/db" }))).rejects.toThrow(ConsentError);

    await app.deploy(withFile({ path: "/etc/passwd", content: "root:x:0:0::/:/bin/sh\n", ...WRITE_ONCE }));
    expect(await server.sh("linked", "cat /etc/passwd /link/db")).toBe("root:x:0:0::/:/bin/sh\nrows");
  });
});
