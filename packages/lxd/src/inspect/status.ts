import { groupBy } from "../model/collections.js";
import type { Marker, Unfinished } from "../model/marker.js";
import type { Graph, Resource } from "../provider/resource.js";

/** A stack as the server knows it. */
export interface StackStatus {
  readonly name: string;
  readonly remote: string;
  /** Its home project. */
  readonly project: string;
  readonly resources: readonly ResourceStatus[];
}

export interface ResourceStatus {
  /** The construct path. */
  readonly path: string;
  readonly kind: string;
  readonly noun: string;
  readonly project: string | null;
  readonly pool: string | null;
  readonly parent: string | null;
  readonly name: string;
  /** In the server's words, such as `Running`; `Missing` where only its marker is left. */
  readonly status: string | null;
  readonly addresses: readonly string[];
  /** The keys and devices that wait for a restart. */
  readonly pendingRestart: readonly string[];
  readonly retained: boolean;
  /** What a deploy began and did not end. */
  readonly unfinished: string | null;
}

export function stacksOn({ state, resources }: Graph): StackStatus[] {
  const owned = resources.flatMap((resource) => (resource.marker ? { resource, marker: resource.marker } : []));
  owned.sort((one, other) => one.marker.path.localeCompare(other.marker.path, "en", { numeric: true }));
  return [...groupBy(owned, ({ marker }) => JSON.stringify([marker.stack, marker.home]))].map(([key, members]) => {
    const [name, project] = JSON.parse(key);
    return {
      name,
      remote: state.remote,
      project,
      resources: members.map(({ resource, marker }) => statusOf(resource, marker)),
    };
  });
}

function statusOf(resource: Resource, { path, retained, unfinished }: Marker): ResourceStatus {
  const { kind, project = null, pool = null, parent = null, name } = resource.address;
  const { addresses = [], pendingRestart = [] } = resource.kind.inspect?.report?.(resource) ?? {};
  const status = resource.live?.gone ? "Missing" : resource.live?.body.status;
  return {
    path,
    kind,
    noun: resource.kind.noun(resource.live?.fields),
    project,
    pool,
    parent,
    name,
    status: status || null,
    addresses,
    pendingRestart,
    retained: retained === true,
    unfinished: unfinished ? describe(unfinished) : null,
  };
}

function describe({ create, movingTo, boot, propagate, run, trial }: Unfinished): string {
  const parts = [
    create && "being made",
    movingTo && `being renamed or moved to "${movingTo.name}"`,
    boot && "not yet up and healthy",
    propagate && "not yet taken by every instance",
    run && "a run is owed",
    trial && "left over from a trial",
  ];
  return parts.filter(Boolean).join(", ") || "a change was under way";
}
