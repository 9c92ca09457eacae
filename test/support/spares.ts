// Daemons that one block of tests has left as it found them, and that the worker's next block takes over. Emptying a
// used daemon would not pay: a new one costs as much as deleting three containers.
import { isDeepStrictEqual } from "node:util";
import type { Sandbox, SandboxServer } from "@lxdcdk/lxd/sandbox";
import { startDaemon } from "./daemons.js";
import { api } from "./requests.js";

/** A spare that no block takes ends with the worker, as any sandbox ends with its owner. */
const spares: Record<SandboxServer, Sandbox[]> = { lxd: [], incus: [] };

const LISTS = [
  ...["projects", "profiles", "networks", "storage-pools", "images/aliases"].map((list) => `${list}?recursion=1`),
  ...["instances", "images", "certificates", "network-acls", "network-zones", "networks/lxdbr0/forwards"],
];

export async function takeSandbox(server: SandboxServer): Promise<Sandbox> {
  return spares[server].pop() ?? startDaemon({ server });
}

/** Notes what is on a daemon. The function that it returns keeps the daemon if that is unchanged, or else stops it. */
export async function keepIfUnchanged(sandbox: Sandbox): Promise<() => Promise<void>> {
  const before = await contentsOf(sandbox);
  return async () => {
    const after = await contentsOf(sandbox).catch(() => undefined);
    if (isDeepStrictEqual(before, after)) spares[sandbox.server].push(sandbox);
    else await sandbox.stop();
  };
}

async function contentsOf({ socket }: Sandbox): Promise<unknown[]> {
  const { config } = await api(socket, "GET", "/1.0");
  const lists = await Promise.all(LISTS.map((list) => api(socket, "GET", `/1.0/${list}`)));
  return [config, JSON.stringify(lists, (key, value) => (key === "used_by" ? value?.toSorted() : value))];
}
