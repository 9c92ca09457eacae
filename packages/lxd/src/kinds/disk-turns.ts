import type { Client } from "../client/index.js";
import { type Address, DEFAULT_PROJECT, keyOf } from "../model/address.js";
import type { Job } from "./job.js";

/** Work that may overlap, once all earlier work has ended. */
interface Turn {
  readonly purpose: string;
  readonly opening: Promise<unknown>;
  readonly work: Promise<unknown>[];
}

const lastTurns = new WeakMap<Client, Map<string, Turn>>();

/**
 * Keeps work on an instance or a volume apart from work with another purpose. A snapshot ends the server's file helper,
 * which breaks a write and can stall for good; two changes to snapshots fail each other; and a copy freezes the guest.
 */
export function withDisk<Result>(
  client: Client,
  { kind, project = DEFAULT_PROJECT, pool, name }: Address,
  purpose: "guest" | "copy" | `${"copy" | "snapshot" | "image"} ${string}`,
  work: () => Promise<Result>,
): Promise<Result> {
  const ofServer = lastTurns.get(client) ?? new Map<string, Turn>();
  const key = keyOf({ kind, project, pool, name });
  const last = ofServer.get(key);
  const turn = last?.purpose === purpose ? last : { purpose, opening: Promise.allSettled(last?.work ?? []), work: [] };
  lastTurns.set(client, ofServer.set(key, turn));
  const result = turn.opening.then(work);
  turn.work.push(result);
  return result;
}

/** The address of what a job's resource is in, at this moment. */
export function holderOf({ address, draft }: Job): Address {
  return { ...address, kind: draft.kind.parentKind ?? "", name: address.parent ?? "" };
}
