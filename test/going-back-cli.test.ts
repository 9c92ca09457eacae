import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, it } from "vitest";
import { useCli } from "./support/cli.js";
import { describeOneServer } from "./support/servers.js";

const cli = useCli();

const app = (migration: string) => `
import { App, Container, GuestCommand, GuestFile, Stack, Volume } from "lxdcdk";
const app = new App({ name: "shop" });
const stack = new Stack(app, "shop");
const volume = new Volume(stack, "data", { pool: "default" });
const db = new Container(stack, "db", { image: "busybox", mounts: { data: { volume, path: "/data" } } });
new GuestFile(db, "page", { path: "/page", source: "page.txt" });
new GuestCommand(db, "migrate", { command: ["sh", "-c", ${JSON.stringify(migration)}] });
app.synth();
`;

describeOneServer("incus", "going back at the command line", (server) => {
  it("warns of a checkout that is behind, and rolls back and restores from an empty folder", async () => {
    const code = cli.folder(
      { "main.ts": app("echo good >>/data/rows"), "page.txt": "page", ".gitignore": "lxdcdk.out" },
      server.sandbox.env,
    );
    const empty = cli.folder({}, server.sandbox.env);
    const git = (...args: string[]) =>
      execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@localhost", ...args], {
        cwd: code.dir,
        encoding: "utf8",
      }).trim();
    git("init", "--quiet");
    git("add", ".");
    git("commit", "--quiet", "-m", "one");
    const first = git("rev-parse", "HEAD");
    expect(await code.run("deploy", "--yes")).toMatchObject({ code: 0 });
    code.write("main.ts", app("echo bad >/data/rows"));
    git("commit", "--quiet", "-am", "two");
    const second = git("rev-parse", "HEAD");
    code.write("notes.txt", "");
    const deployed = await code.run("deploy", "--yes", "--snapshot-expiry", "1w");
    expect(deployed.stdout).toMatch(
      /Snapshots to be taken first\n {2}container db.*\n {2}volume default\/data.*lxdcdk rollback shop --data/s,
    );
    expect(deployed.stdout).not.toContain("behind");

    git("checkout", "--quiet", first);
    expect((await code.run("diff")).stdout).toMatch(
      new RegExp(`^Last deploy of shop: entry 2.*behind: it lacks the commit ${second.slice(0, 12)}`, "s"),
    );
    expect(await empty.run("rollback", "shop", "--data", "--yes")).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("--allow-data-loss shop/data"),
    });
    expect(await empty.run("rollback", "shop", "--data", "--yes", "--allow-data-loss", "shop/*")).toMatchObject({
      code: 0,
    });
    expect(JSON.parse((await empty.run("history", "shop", "--json")).stdout)).toMatchObject([
      { number: 3, command: "rollback", to: 1, commit: first },
      { number: 2, commit: second, dirty: true, snapshot: expect.stringMatching(/^lxdcdk-/) },
      { number: 1, commit: first, dirty: false, snapshot: null },
    ]);

    // The command has a mount namespace of its own, in which the folder is on a disk that is too small.
    const script = 'mount --mkdir -t tmpfs -o size=64k tmpfs small && exec "$@" backup shop --to small/backup';
    const cramped = spawnSync("unshare", ["--mount", "sh", "-c", script, "sh", process.execPath, cli.bin], {
      cwd: empty.dir,
      env: { ...process.env, ...empty.env },
      encoding: "utf8",
    });
    expect(cramped).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("is full, so the backup is incomplete"),
    });

    const backup = join(empty.dir, "my backup");
    expect(await code.run("backup", "shop", "--to", backup)).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("--restore-from"),
    });
    expect(await empty.run("destroy", "shop", "--yes", "--include-retained")).toMatchObject({ code: 0 });
    expect(await empty.run("deploy", "--yes", "--app", backup, "--restore-from", backup)).toMatchObject({ code: 0 });
    expect(await server.sh("db", "cat /data/rows /page")).toBe("good\npage");
    expect(await code.run("diff", "--exit-code")).toMatchObject({ code: 0 });
  });
});
