import { LxdcdkError } from "@lxdcdk/core/manifest";
import { hasCode, type RetryPolicy, retry } from "../client/index.js";
import type { Address } from "../model/address.js";
import type { Body } from "../model/body.js";
import {
  configField,
  configKeyOf,
  type FieldWrite,
  flatten,
  orUnset,
  pathOf,
  sameValue,
  unflatten,
  withWrites,
} from "../model/fields.js";
import type { Live } from "../model/live.js";
import { formatMarker, MARKER_LIMIT, type Marker } from "../model/marker.js";
import type { Job } from "./job.js";
import type { Api } from "./kind.js";
import { liveOf } from "./markers.js";

// Turning writes to fields into requests.

/** Repeats a read and write for as long as the server says that something else got in between. */
export const CONTENDED: RetryPolicy = {
  when: (error) => hasCode(error, "etag-mismatch", "busy"),
  ...{ retries: Infinity, maxRetryTime: 60_000, minTimeout: 2, maxTimeout: 500, randomize: true },
};

/** What was read, with only these fields changed; or `undefined` if it has those values already. */
export function rewritten(body: Body, writes: readonly FieldWrite[]): Body | undefined {
  // The server ignores these fields in a write, and they can be as large as all the rest.
  const { expanded_config: _config, expanded_devices: _devices, used_by: _users, ...writable } = body;
  const fields = flatten(writable);
  if (writes.every(({ id, after }) => sameValue(fields.get(id), after))) return undefined;
  const normalized = writes.map(({ id, after }) => ({ id, after: pathOf(id).length > 1 ? orUnset(after) : after }));
  return { ...(body.devices && { devices: {} }), ...(unflatten(withWrites(fields, normalized)) as Body) };
}

/**
 * The request that stores a body which `rewritten` has made from these writes. A PATCH would keep what the body has
 * lost, and a change to devices can take too long for a request that has no operation.
 */
export function requestFor({ write, patch = write }: Api, writes: readonly FieldWrite[]): Api["write"] {
  const setsKey = ({ id, after }: FieldWrite): boolean => configKeyOf(id) !== undefined && orUnset(after) !== undefined;
  return writes.every(setsKey) ? patch : write;
}

export function markerWrite(key: string, marker: Marker | undefined): FieldWrite {
  const after = marker && formatMarker(marker);
  if (after && after.length > MARKER_LIMIT) {
    throw new LxdcdkError(`Its ownership marker would be larger than ${MARKER_LIMIT / 1024} KiB.`);
  }
  return { id: configField(key), after };
}

/**
 * Reads, modifies and writes what is at an address, with none of the checks of `Job.modify`. It is for a resource that
 * the job itself has just imported, restored or set aside, and that is therefore not as the plan saw it.
 */
export function rewriteAt(job: Job, address: Address, writesTo: (live: Live) => readonly FieldWrite[]): Promise<void> {
  const { client, api, resource } = job;
  return retry(CONTENDED, async () => {
    const stored = await api.read(client, address);
    if (!stored) throw new LxdcdkError(`The ${resource.kind.noun(resource.after)} "${address.name}" has been deleted.`);
    const writes = writesTo(liveOf(resource.kind, address, stored.value));
    const body = rewritten(stored.value, writes);
    if (body) await requestFor(api, writes)(client, address, body, stored.etag);
  });
}
