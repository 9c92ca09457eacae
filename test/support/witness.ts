import type { Plan } from "@lxdcdk/lxd";
import type { TestServer } from "./servers.js";

/** What tells a container from its successor, and one boot from the next. */
export interface Identity {
  /** Its UUID, and a file that was written in it. */
  readonly container: string;
  readonly pid: number;
  readonly mac: string;
}

/** The first call on a container leaves a file in it, which later calls read back. */
export async function identityOf(server: TestServer, name: string): Promise<Identity> {
  const witness = await server.sh(
    name,
    "test -f /witness || cat /proc/sys/kernel/random/uuid > /witness; cat /witness",
  );
  const { config, state } = await server.api("GET", `/1.0/instances/${name}?recursion=1`);
  return { container: `${config["volatile.uuid"]} ${witness}`, pid: state.pid, mac: config["volatile.eth0.hwaddr"] };
}

export async function exists(server: TestServer, path: string): Promise<boolean> {
  try {
    await server.api("GET", path);
    return true;
  } catch (error: any) {
    if (error.status === 404) return false;
    throw error;
  }
}

/** A line for each changed field, as in `limits.cpu: 1 -> 2 (code)`, sorted. */
export function fieldsOf({ changes }: Plan): string[] {
  const lines = changes.flatMap(({ fields }) =>
    fields.map(({ path, before, after, cause }) => {
      return `${(path[0] === "config" ? path.slice(1) : path).join(".")}: ${before} -> ${after} (${cause})`;
    }),
  );
  return lines.sort();
}
