import type { Client, InstanceRef } from "../../client/index.js";

/** Work that may overlap, once all earlier work has ended. */
interface Turn {
  readonly purpose: string;
  readonly opening: Promise<unknown>;
  readonly work: Promise<unknown>[];
}

const lastTurns = new WeakMap<Client, Map<string, Turn>>();

/**
 * Keeps work on an instance's disk apart from work with another purpose. A snapshot ends the server's file helper,
 * which breaks a write and can stall the snapshot for good, and a copy freezes the guest.
 */
export function withDisk<Result>(
  client: Client,
  { project, name }: InstanceRef,
  purpose: "guest" | "copy" | `snapshot ${string}` | `image ${string}`,
  work: () => Promise<Result>,
): Promise<Result> {
  const ofServer = lastTurns.get(client) ?? new Map<string, Turn>();
  const key = `${project}/${name}`;
  const last = ofServer.get(key);
  const turn = last?.purpose === purpose ? last : { purpose, opening: Promise.allSettled(last?.work ?? []), work: [] };
  lastTurns.set(client, ofServer.set(key, turn));
  const result = turn.opening.then(work);
  turn.work.push(result);
  return result;
}
