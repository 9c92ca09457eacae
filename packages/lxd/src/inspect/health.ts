import { DEFAULT_PROJECT } from "../model/address.js";
import type { Marker } from "../model/marker.js";
import {
  contentsOf,
  type Graph,
  instanceBehind,
  isKept,
  isRunning,
  isServing,
  type Resource,
} from "../provider/resource.js";
import { snapshotsOf } from "../provider/snapshots.js";
import type { Drift } from "./drift.js";
import { byStack, type Owned, type StackFilter, unfinishedIn } from "./stacks.js";

/** Whether a stack works, as the server alone can tell. */
export interface StackHealth {
  readonly name: string;
  readonly remote: string;
  /** Its home project. */
  readonly project: string;
  /** Every instance is there and `ok`, and no work is unfinished. */
  readonly ok: boolean;
  readonly instances: readonly InstanceHealth[];
  /** The unfinished work that is in no instance. */
  readonly unfinished: readonly UnfinishedWork[];
  /** What was changed by hand since the last deploy. `null`: that did not succeed, or the history lacks its manifest. */
  readonly drift: readonly Drift[] | null;
}

export interface InstanceHealth {
  /** The construct path. */
  readonly path: string;
  readonly project: string;
  readonly name: string;
  /** It is in its declared state, its checks pass, and no work on it is unfinished. */
  readonly ok: boolean;
  /** In the server's words, such as `Running`. */
  readonly state: string;
  /** `null`: its state is left to others, or it has left the code and is retained. */
  readonly declared: "running" | "stopped" | null;
  readonly isAsDeclared: boolean;
  /** Empty while it is not running. */
  readonly checks: readonly CheckResult[];
  /** The keys and devices that wait for a restart. */
  readonly pendingRestart: readonly string[];
  readonly unfinished: readonly UnfinishedWork[];
  /** When its newest snapshot was taken. `null`: it has none. */
  readonly lastSnapshot: string | null;
}

export interface CheckResult {
  readonly path: string;
  readonly ok: boolean;
  /** Why it does not pass. May have several lines. */
  readonly reason?: string;
}

export interface UnfinishedWork {
  readonly path: string;
  readonly what: string;
}

export interface StatusOptions extends StackFilter {
  /** @default the default remote */
  readonly remote?: string;
}

export function healthOf(graph: Graph, filter: StackFilter): StackHealth[] {
  const stacks = byStack(graph, filter);
  // The server shows nothing but the name of such an instance, so it may be any stack's.
  const unreadable = graph.resources.flatMap(({ live }) =>
    live?.unreadable ? { path: live.address.name, what: `cannot be read, because ${live.unreadable}` } : [],
  );
  return stacks.map(({ name, home, owned }) => {
    const instances = owned.filter(({ resource }) => resource.kind.power && !isKept(resource)).map(instanceHealth);
    const outside = owned.filter(({ resource }) => !instanceBehind(resource)?.marker);
    const unfinished = [...outside.flatMap(({ marker }) => workIn(marker)), ...unreadable];
    const ok = unfinished.length === 0 && instances.every((instance) => instance.ok);
    return { name, remote: graph.state.remote, project: home, ok, instances, unfinished, drift: null };
  });
}

export function withDrift(stack: StackHealth, drift: readonly Drift[]): StackHealth {
  return { ...stack, drift, ok: stack.ok && !drift.some(({ kind, isDeleted }) => isDeleted && kind === "instance") };
}

function workIn(marker: Marker | undefined): UnfinishedWork[] {
  const what = marker && unfinishedIn(marker);
  return what ? [{ path: marker.path, what }] : [];
}

function instanceHealth({ resource, marker }: Owned): InstanceHealth {
  const { kind, address, live } = resource;
  const state = live?.body.status ?? "Unknown";
  const declared =
    marker.retained || typeof marker.running !== "boolean" ? null : marker.running ? "running" : "stopped";
  const isUp = live !== undefined && isServing(live);
  const isAsDeclared =
    declared === "running" ? isUp : declared === "stopped" ? !isRunning(resource) : state !== "Error";
  const contents = contentsOf(resource);
  // A command in a frozen guest would never start.
  const checks = isUp && !marker.retained ? contents.flatMap(resultOf) : [];
  // Pending work in a guest waits for as long as that guest is meant to be stopped.
  const withWork = declared === "running" || isRunning(resource) ? contents : [];
  const unfinished = [resource, ...withWork].flatMap((each) => workIn(each.marker));
  return {
    path: marker.path,
    project: address.project ?? DEFAULT_PROJECT,
    name: address.name,
    ok: isAsDeclared && unfinished.length === 0 && checks.every(({ ok }) => ok),
    state,
    declared,
    isAsDeclared,
    checks,
    pendingRestart: kind.inspect?.report?.(resource).pendingRestart ?? [],
    unfinished,
    lastSnapshot: lastSnapshotOf(resource),
  };
}

function resultOf(check: Resource): CheckResult[] {
  const probe = check.kind.inspect?.probe?.(check);
  if (!probe || !check.marker) return [];
  const failure = check.graph.query(probe);
  return [{ path: check.marker.path, ok: failure === undefined, ...(failure && { reason: `The check ${failure}` }) }];
}

function lastSnapshotOf({ graph, kind, address }: Resource): string | null {
  const time = graph.query(snapshotsOf(kind, address))?.at(-1)?.created_at;
  return time === undefined ? null : new Date(time).toISOString();
}
