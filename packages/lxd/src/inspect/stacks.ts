import { groupBy } from "../model/collections.js";
import type { Marker } from "../model/marker.js";
import { type Graph, isKept, type Resource } from "../provider/resource.js";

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
  /** A rebuild or a rollback took it out of service. Absent for any other. */
  readonly kept?: true;
  /** What a deploy began and did not end. */
  readonly unfinished: string | null;
}

export interface Owned {
  readonly resource: Resource;
  readonly marker: Marker;
}

/** What each stack on a server owns, in the order of the construct paths. */
export function byStack({ resources }: Graph): { name: string; home: string; owned: Owned[] }[] {
  const all = resources.flatMap((resource) => (resource.marker ? { resource, marker: resource.marker } : []));
  const { compare } = new Intl.Collator("en", { numeric: true });
  all.sort((one, other) => compare(one.marker.path, other.marker.path));
  return [...groupBy(all, ({ marker }) => JSON.stringify([marker.stack, marker.home]))].map(([key, owned]) => {
    const [name, home] = JSON.parse(key);
    return { name, home, owned };
  });
}

export function stacksOn(graph: Graph): StackStatus[] {
  return byStack(graph).map(({ name, home, owned }) => ({
    name,
    remote: graph.state.remote,
    project: home,
    resources: owned.map(({ resource, marker }) => statusOf(resource, marker)),
  }));
}

function statusOf(resource: Resource, marker: Marker): ResourceStatus {
  const { path, retained } = marker;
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
    ...(isKept(resource) && { kept: true as const }),
    unfinished: unfinishedIn(marker),
  };
}

/** What a deploy began and did not end, in words. */
export function unfinishedIn({ unfinished, turn }: Marker): string | null {
  if (!unfinished && !turn) return null;
  const { create, movingTo, boot, propagate, run, trial, quiesced, restore } = unfinished ?? {};
  const parts = [
    create && "being made",
    movingTo && `being renamed or moved to "${movingTo.name}"`,
    boot && "not yet up and healthy",
    propagate && "not yet taken by every instance",
    run && "a run is owed",
    quiesced && "quiesced for a backup",
    restore && "half restored by a rollback",
    trial && "left over from a trial",
    turn && (turn === "new" ? "not yet in service" : "in its turn"),
  ];
  return parts.filter(Boolean).join(", ") || "a change was under way";
}
