import { createHash } from "node:crypto";
import { chmodSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Container, GuestCommand, GuestDirectory, GuestFile, type GuestFileProps, Volume } from "@lxdcdk/core";
import { expect, it, onTestFinished } from "vitest";
import { enableHttps, makeCertificate, trust } from "./rigs/https.js";
import { type Define, Deployer, summaryOf } from "./support/deployer.js";
import { changedFields, failuresOf, inside } from "./support/guest.js";
import { startProxy } from "./support/proxy.js";
import { usually } from "./support/servers.js";
import { folderWith } from "./support/sources.js";

const sha256 = (content: string | Uint8Array) => createHash("sha256").update(content).digest("hex");

usually("lxd").describeServers("files in a guest", (server) => {
  const deployer = (name: string) => new Deployer({ env: server.sandbox.env }, name);

  it("mends content, source, mode and drift in turn, and runs the dependent command once for each", async () => {
    const app = deployer("edits");
    const version = (props: Omit<GuestFileProps, "path">) =>
      inside((container) => {
        const file = new GuestFile(container, "conf", { path: "/etc/app/deep/app.conf", ...props });
        new GuestCommand(container, "reload", {
          command: ["sh", "-c", "cat /etc/app/deep/* >>/seen"],
          triggers: [file],
        });
      });
    const change = async (props: Omit<GuestFileProps, "path">) => {
      const { plan } = await app.deploy(version(props));
      expect(summaryOf(plan)).toEqual(["update edits/c/conf live", "update edits/c/reload live"]);
      return changedFields(plan, "edits/c/conf");
    };
    const attributes = () => server.sh("edits", "stat -c '%a %u:%g' /etc/app /etc/app/deep/app.conf");

    await app.deploy(version({ content: "one\n" }));
    expect(await attributes()).toBe("755 0:0\n644 0:0");
    expect(await change({ content: "two\n" })).toMatchObject({
      content: { before: "one\n", after: "two\n", cause: "code" },
    });

    const source = join(folderWith({ "app.conf": "two\n" }), "app.conf");
    const { plan } = await app.deploy(version({ source }));
    expect(plan.changes).toMatchObject([{ path: "edits/c/conf", markerOnly: true }]);
    writeFileSync(source, "three\n");
    expect(await change({ source })).toMatchObject({ content: { before: "two\n", after: "three\n", cause: "code" } });

    const strict = { source, mode: "4750", uid: 12, gid: 34 };
    expect(Object.keys(await change(strict)).sort()).toEqual(["gid", "mode", "uid"]);
    await server.sh("edits", "echo by hand >/etc/app/deep/app.conf; chmod 750 /etc/app/deep/app.conf");
    expect(await change(strict)).toMatchObject({
      content: { before: "by hand\n", after: "three\n", cause: "drift" },
      mode: { before: "0750", after: "4750", cause: "drift" },
    });
    expect(await attributes()).toBe("755 0:0\n4750 12:34");
    await server.sh("edits", "rm -r /etc/app");
    expect(await change(strict)).toMatchObject({ content: { before: null, cause: "drift" } });
    expect(await server.sh("edits", "xargs </seen; ls -A /etc/app/deep")).toBe(
      "one two three three three three\napp.conf",
    );
  });

  it("writes to a stopped container without booting it, but not where a mount would hide the file", async () => {
    const app = deployer("stopped");
    const version =
      (path: string): Define =>
      (stack) => {
        const mounts = { data: { volume: new Volume(stack, "stopped-data", { pool: "default" }), path: "/srv" } };
        const container = new Container(stack, "c", { name: "stopped", image: "busybox", running: false, mounts });
        new GuestFile(container, "motd", { path, content: "hello", uid: 7 });
      };
    await app.deploy(version("/etc/new/motd"));
    expect(await server.cli("file", "pull", "stopped/etc/new/motd", "-")).toBe("hello");
    const { status, last_used_at } = await server.api("GET", "/1.0/instances/stopped");
    expect([status, Date.parse(last_used_at) > 0]).toEqual(["Stopped", false]);
    await expect(app.plan(version("/srv/motd"))).rejects.toThrow('/srv is mounted only while container "stopped" runs');

    await server.cli("start", "stopped");
    expect(await server.sh("stopped", "stat -c %u:%g /etc/new /etc/new/motd")).toBe("0:0\n7:0");
  });

  it("writes onto a mount, follows a new mount, and keeps a seeded file there through a rebuild", async () => {
    const app = deployer("mounted");
    const version =
      (mounted: boolean): Define =>
      (stack) => {
        const volume = new Volume(stack, "mounted-data", { pool: "default" });
        const mounts = mounted ? { data: { volume, path: "/srv" } } : {};
        const container = new Container(stack, "c", { name: "mounted", image: "busybox", mounts });
        new GuestFile(container, "seed", { path: "/srv/seed", content: "first\n", ignoreChanges: ["content"] });
        new GuestFile(container, "motd", { path: "/etc/motd", content: "hello\n" });
      };
    await app.deploy(version(false));
    await app.deploy(version(true));
    await server.sh("mounted", "echo second >>/srv/seed");
    await app.deploy(version(true), { replace: ["mounted/c"], allowDataLoss: ["mounted/c"] });
    expect(await server.sh("mounted", "cat /srv/seed /etc/motd")).toBe("first\nsecond\nhello");
  });

  it("writes files to the new root disk of a container that is rebuilt while it is stopped", async () => {
    const app = deployer("dormant");
    const file = (container: Container) => new GuestFile(container, "conf", { path: "/srv/conf", content: "ours" });
    const define = inside(file, { running: false });
    await app.deploy(define);
    await app.deploy(define, { replace: ["dormant/c"], allowDataLoss: ["dormant/c"] });
    await server.cli("start", "dormant");
    expect(await server.sh("dormant", "cat /srv/conf")).toBe("ours");
  });

  it("does not delete a file that it found on a disk that came to be mounted at the path", async () => {
    const app = deployer("found");
    const source = folderWith({ conf: "theirs\n" });
    chmodSync(source, 0o777);
    const mounted = { mounts: { data: { source, path: "/srv" } } };
    const file = (container: Container) => new GuestFile(container, "conf", { path: "/srv/conf", content: "ours\n" });
    await app.deploy(inside(file));
    await app.deploy(inside(file, mounted), { adopt: ["found/c/conf"] });
    await app.deploy(inside(() => {}, mounted));
    expect(await server.sh("found", "cat /srv/conf")).toBe("ours");
  });

  it("copies a tree exactly, and later removes only what it put there", async () => {
    const app = deployer("tree");
    const binary = Uint8Array.from({ length: 300_000 }, (_, index) => (index * 7) % 256);
    const windows = "\ufeffGrüße\r\n日本語\r\n";
    const odd = "sub/naïve & ?#%20 'name'.txt";
    const source = folderWith({
      "data.bin": binary,
      [odd]: windows,
      empty: "",
      "gone/file": "x",
      "run.sh": "\ufeff#!/bin/sh\r\necho é\r\n",
    });
    chmodSync(join(source, "run.sh"), 0o755);
    const version = inside((container) => {
      const tree = new GuestDirectory(container, "tree", {
        path: "/opt/app",
        source,
        text: ["*.sh"],
        mode: "3750",
        gid: 5,
      });
      new GuestFile(container, "hosts", { path: "/etc/hosts", content: "127.0.0.1 mine\n" });
      new GuestCommand(container, "run", { command: ["sh", "-c", "/opt/app/run.sh >>/runs"], triggers: [tree] });
    });
    await app.deploy(version);
    const sums = await server.sh("tree", "cd /opt/app; sha256sum data.bin empty sub/*; stat -c '%a %g' sub run.sh");
    expect(sums.split("\n")).toEqual([
      `${sha256(binary)}  data.bin`,
      `${sha256("")}  empty`,
      `${sha256(windows)}  ${odd}`,
      "3750 5",
      "755 5",
    ]);

    rmSync(join(source, "gone"), { recursive: true });
    await server.sh(
      "tree",
      "cd /opt/app; printf X | dd of=data.bin bs=1 seek=299999 conv=notrunc; chmod 777 sub; touch sub/own",
    );
    const { plan } = await app.deploy(version);
    expect(changedFields(plan, "tree/c/tree/data.bin").content?.after).toBe(
      `(300000 bytes, SHA-256 ${sha256(binary).slice(0, 12)})`,
    );
    expect(await server.sh("tree", "ls /opt/app | xargs; cat /runs")).toBe("data.bin empty run.sh sub\né\né");

    await app.deploy(inside(() => {}));
    expect(await server.sh("tree", "find /opt/app; cat /etc/hosts")).toBe(
      "/opt/app\n/opt/app/sub\n/opt/app/sub/own\n127.0.0.1 mine",
    );
  });

  it("never shows a reader part of a file, whether the write succeeds, is cut or loses its source", async () => {
    const proxy = await startProxy(server.sandbox);
    onTestFinished(() => proxy.close());
    const app = new Deployer({ env: proxy.env }, "whole");
    const source = join(folderWith({ conf: "old" }), "conf");
    const version = inside((container) => new GuestFile(container, "conf", { path: "/srv/conf", source }));
    await app.deploy(version);
    await server.sh("whole", "ln /srv/conf /held-open");

    writeFileSync(source, "new");
    proxy.hook = ({ isWrite, url }) =>
      isWrite && url.includes("/files") ? { cut: "after", stayDead: true } : undefined;
    expect((await app.attempt(version)).ok).toBe(false);
    proxy.reset();
    expect(await server.sh("whole", "cat /srv/conf; stat -c ' %a' /srv/.lxdcdk-*")).toBe("old 700");

    const result = await app.withDeployment(version, {}, (deployment) => {
      writeFileSync(source, "newer");
      return deployment.apply();
    });
    expect(failuresOf(result)).toEqual({
      "whole/c/conf": expect.stringContaining("has changed since it was synthesized"),
    });
    expect(await server.sh("whole", "cat /srv/conf")).toBe("old");

    await app.deploy(version);
    expect(await server.sh("whole", "cat /held-open /srv/conf; echo; ls -A /srv")).toBe("oldnewer\nconf");
  });

  it("replaces a link, writes through a mounted file, refuses a directory, and moves with its path", async () => {
    const app = deployer("odd");
    const version = (path: string) => inside((container) => new GuestFile(container, "f", { path, content: "mine" }));
    await app.deploy(version("/srv/first"));
    await server.sh(
      "odd",
      "cd /srv; echo a >target; ln -s target link; echo b >under; touch point; mount --bind under point; mkfifo pipe",
    );
    await expect(app.plan(version("/etc"))).rejects.toThrow("/etc is a directory in the guest");
    await expect(app.plan(version("/srv/pipe"))).rejects.toThrow("/srv/pipe is a special file in the guest");
    await app.deploy(version("/srv/link"));
    await app.deploy(version("/srv/point"));
    expect(await server.sh("odd", "cd /srv; ls -A | xargs; cat target link under")).toBe(
      "link pipe point target under\na\nminemine",
    );
  });

  it("works over HTTPS, and turns a file into a directory and back", async () => {
    const { url, fingerprint } = await enableHttps(server);
    const client = await makeCertificate(server);
    await trust(server, client);
    const env = {
      ...server.sandbox.env,
      LXDCDK_REMOTE_FAR_ADDRESS: url,
      LXDCDK_REMOTE_FAR_SERVER_FINGERPRINT: fingerprint,
      LXDCDK_REMOTE_FAR_CLIENT_CERTIFICATE: client.certFile,
      LXDCDK_REMOTE_FAR_CLIENT_KEY: client.keyFile,
    };
    const app = new Deployer({ env }, "far", { remote: "far" });
    for (const file of ["conf", "conf/main", "conf"]) {
      const source = folderWith({ [file]: "here" });
      await app.deploy(inside((container) => new GuestDirectory(container, "tree", { path: "/srv", source })));
      expect(await server.sh("far", "grep -r here /srv")).toBe(`/srv/${file}:here`);
    }
    await app.destroy();
  });
});
