import { existsSync } from "node:fs";
import { expect, it } from "vitest";
import { useCli } from "./support/cli.js";
import { describeFlavors } from "./support/servers.js";

const cli = useCli();

describeFlavors("lxdcdk sandbox", (flavor) => {
  const [client, serverDir] = flavor === "lxd" ? ["lxc", "$LXD_DIR"] : ["incus", "$INCUS_DIR"];
  const sandbox = (...args: string[]) => cli.folder().start("sandbox", "--server", flavor, ...args);

  it("runs the command against its daemon, passes on the exit code, and leaves nothing", async () => {
    const script = `echo "${serverDir}"; ${client} image alias list --format csv; ip -brief address show lxdbr0; exit 7`;
    const { code, stdout } = await sandbox("--join-network", "--", "sh", "-c", script).result;
    const [dir = "", alias, bridge] = stdout.split("\n");
    expect([code, alias, bridge]).toEqual([
      7,
      expect.stringMatching(/^busybox,/),
      expect.stringContaining("10.99.0.1"),
    ]);
    expect([dir.includes("lxdcdk-sandbox-"), existsSync(dir)]).toEqual([true, false]);
  });

  it("ends the command and cleans up when it is interrupted", async () => {
    const running = sandbox("--bare", "--", "sh", "-c", `echo "${serverDir}"; exec sleep 200`);
    await running.printed("lxdcdk-sandbox-");
    running.child.kill("SIGINT");
    const { code, stdout } = await running.result;
    expect([code, existsSync(stdout.trim())]).toEqual([130, false]);
  });
});
