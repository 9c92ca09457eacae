import type { Sandbox } from "@lxdcdk/lxd/sandbox";
import { execute } from "../../packages/lxd/src/sandbox/execute.js";

/** What the link is called in each sandbox. */
export const LINK = "rig0";

/**
 * Puts sandboxes on one network that leads nowhere else: a bridge in the first, and a veth pair to each other one.
 * Returns their addresses in order, from 198.51.100.1 up.
 */
export async function link(hub: Sandbox, ...others: Sandbox[]): Promise<string[]> {
  await hub.run(["ip", "link", "add", LINK, "type", "bridge"]);
  for (const [index, other] of others.entries()) {
    const port = `${LINK}p${index}`;
    const peer = ["peer", "name", LINK, "netns", String(other.pid)];
    await execute(["ip", "link", "add", port, "netns", String(hub.pid), "type", "veth", ...peer]);
    await hub.run(["ip", "link", "set", port, "master", LINK, "up"]);
  }
  return Promise.all(
    [hub, ...others].map(async (sandbox, index) => {
      const address = `198.51.100.${index + 1}`;
      await sandbox.run(["ip", "address", "add", `${address}/24`, "dev", LINK]);
      await sandbox.run(["ip", "link", "set", LINK, "up"]);
      return address;
    }),
  );
}
