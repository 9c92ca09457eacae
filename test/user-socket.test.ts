import { chmodSync, chownSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it, vi } from "vitest";
import { execute } from "../packages/lxd/src/sandbox/execute.js";
import { useCli } from "./support/cli.js";
import { describeIncus } from "./support/servers.js";

const cli = useCli();
const NOBODY = 65_534;
/** The repository may lie in a folder that only root can enter. */
const MAY_READ = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"];

const APP = `import { App, Container, GuestCommand, Stack, Volume } from "lxdcdk";
const app = new App();
const stack = new Stack(app, "mine");
const volume = new Volume(stack, "data", { pool: "default" });
const web = new Container(stack, "web", { image: "busybox", mounts: { data: { volume, path: "/data" } } });
new GuestCommand(web, "hello", { command: ["touch", "/data/hello"] });
app.synth();
`;

describeIncus("a user who has only the users' socket", (server) => {
  it("deploys to the project that the server makes for them, and is told of what lies outside it", async () => {
    const { sandbox } = server;
    const serverDir = dirname(sandbox.socket);
    // Left to make the user's bridge, the daemon would spend seconds probing for a free subnet.
    const config = { "ipv4.address": "none", "ipv6.address": "none" };
    await server.api("POST", "/1.0/networks", { name: `incusbr-${NOBODY}`, config });
    await sandbox.run(["sh", "-c", "/usr/libexec/incus/incus-user --group nogroup >/dev/null 2>&1 &"]);
    await vi.waitFor(() => chownSync(join(serverDir, "unix.socket.user"), 0, NOBODY), 30_000);

    const folder = cli.folder({ "main.ts": APP });
    chmodSync(dirname(folder.dir), 0o755);
    chownSync(folder.dir, NOBODY, NOBODY);
    const env = { ...sandbox.env, HOME: folder.dir, INCUS_CONF: folder.dir, LXD_CONF: folder.dir, TMPDIR: folder.dir };
    const asUser = ["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups", ...MAY_READ] as const;
    const own = { ...env, INCUS_GLOBAL_CONF: folder.dir, LXD_GLOBAL_CONF: folder.dir };
    const run = (...args: string[]) =>
      execute([...asUser, "env", `--chdir=${folder.dir}`, process.execPath, cli.bin, ...args], { env: own });

    await expect(run("diff")).rejects.toThrow(`Project "user-${NOBODY}" has no image "busybox"`);
    await server.cli("image", "import", sandbox.imageFile, "--alias=busybox", `--project=user-${NOBODY}`);
    await run("deploy", "--yes");
    expect(await server.sh("web", "ls /data", `user-${NOBODY}`)).toBe("hello");
    expect(await run("diff", "--exit-code")).toContain("No changes");
  });
});
