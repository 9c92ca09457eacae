import type { Address } from "../model/address.js";
import {
  configField,
  deviceOf,
  type FieldId,
  type Fields,
  type FieldWrite,
  flatten,
  idsIn,
  isServerKey,
  orUnset,
  shrinks,
  withWrites,
  writesOf,
} from "../model/fields.js";
import { baselineOf, isKeptAt, isMarkerKey, MARKER_KEY, type Marker, parseMarker } from "../model/marker.js";
import type { Job } from "./job.js";
import { keyOnHost } from "./markers.js";
import { contentsOf, type DesiredResource } from "./resource.js";
import { markerWrite, rewriteAt } from "./writes.js";

/**
 * Gives what has just been restored at an address its desired fields and its markers, in one write. Whatever else it
 * came back with becomes its baseline. `skips` tells the fields that the server would not let change.
 */
export async function settle(
  job: Job,
  resource: DesiredResource,
  at: Address,
  additions: Partial<Marker>,
  skips: (id: FieldId) => boolean = () => false,
): Promise<void> {
  const { desired, graph, kind } = resource;
  const wanted = flatten(await job.bodyOf(desired.fields, resource.marker));
  await rewriteAt(job, at, ({ fields, body }) => {
    const former = parseMarker(body.config?.[MARKER_KEY]);
    // A restricted project refuses some of the server's own keys, so those are put back by a write of their own.
    const stripped = isKeptAt(at, former) ? writesOf(former?.kept?.fields).filter(({ id }) => !isServerKey(id)) : [];
    const restored = withWrites(fields, stripped);
    const ids = new Set([
      ...desired.fields.keys(),
      ...idsIn(former?.declared),
      ...[...restored.keys()].filter(deviceOf),
    ]);
    const edits = [...ids]
      .filter((id) => !desired.ignores(id) && !kind.schema.isFixed(id) && !skips(id))
      .filter((id) => wanted.has(id) || !(isServerKey(id) || kind.schema.serverChooses(id)))
      .map((id) => ({ id, after: orUnset(wanted.get(id)) }))
      .filter((edit) => !shrinksDisk(restored, edit));
    const result = withWrites(restored, edits);
    const marker = { ...resource.marker, at, baseline: baselineOf(result, desired.fields), ...additions };
    return [
      ...[...new Set([...fields.keys(), ...result.keys()])].map((id) => ({ id, after: result.get(id) })),
      ...Object.keys(body.config ?? {}).flatMap((key) => (isMarkerKey(key) ? { id: configField(key) } : [])),
      markerWrite(MARKER_KEY, graph.secrets.hideInMarker(marker)),
      ...contentMarkers(resource, at),
    ];
  });
}

function shrinksDisk(fields: Fields, { id, after }: FieldWrite): boolean {
  return id.endsWith(" size") && shrinks({ before: fields.get(id), after });
}

/** The markers of the files and commands in an instance, as the plan took them to be. */
function contentMarkers(instance: DesiredResource, { project, name: parent }: Address): FieldWrite[] {
  return contentsOf(instance).flatMap(({ kind, live }) => {
    if (kind.facts.markerHost !== "parent" || !live?.marker) return [];
    const marker: Marker = { ...live.marker, at: { ...live.marker.at, project, parent } };
    return markerWrite(keyOnHost(kind, marker.at), marker);
  });
}
