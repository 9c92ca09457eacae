import { setTimeout as sleep } from "node:timers/promises";
import { LxdcdkError, type Value } from "@lxdcdk/core/manifest";
import { ServerError } from "../client/index.js";
import { type Body, configField, flatten, orUnset, sameValue, unflatten, withChanges } from "../model/fields.js";
import { formatMarker, MARKER_LIMIT, type Marker } from "../model/marker.js";

const PATIENCE_MS = 60_000;
const LONGEST_PAUSE_MS = 500;

export interface FieldWrite {
  readonly id: string;
  readonly after?: Value;
}

/** Repeats a read and write for as long as the server says that something else got in between. */
export async function untilUncontested<Result>(attempt: () => Promise<Result>): Promise<Result> {
  const deadline = Date.now() + PATIENCE_MS;
  for (let pause = 5; ; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    try {
      return await attempt();
    } catch (error) {
      const isContested = error instanceof ServerError && (error.status === 412 || BUSY.test(error.reason));
      if (!isContested || Date.now() > deadline) throw error;
    }
    await sleep(Math.random() * pause);
  }
}

// Not a profile's list of instances that were busy: that profile has been saved, and a repeat would apply nothing.
const BUSY = /^(?!.*following instances).*(is busy running|ETag doesn't match|database is locked)/s;

/** What was read, with only these fields changed; or `undefined` if it has those values already. */
export function rewritten(body: Body, writes: readonly FieldWrite[]): Body | undefined {
  // These are never read back, and can be as large as all the rest.
  const { expanded_config: _config, expanded_devices: _devices, used_by: _users, ...writable } = body;
  const fields = flatten(writable);
  if (writes.every(({ id, after }) => sameValue(fields.get(id), after))) return undefined;
  const changes = writes.map(({ id, after }) => ({ id, after: id.includes(" ") ? orUnset(after) : after }));
  return { ...(body.devices && { devices: {} }), ...(unflatten(withChanges(fields, changes)) as Body) };
}

export function markerWrite(key: string, marker: Marker | undefined): FieldWrite {
  const after = marker && formatMarker(marker);
  if (after && after.length > MARKER_LIMIT) {
    throw new LxdcdkError(`Its ownership marker would be larger than ${MARKER_LIMIT / 1024} KiB.`);
  }
  return { id: configField(key), after };
}
