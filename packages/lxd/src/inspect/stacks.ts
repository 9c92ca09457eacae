import { LxdcdkError, pathMatcher } from "@lxdcdk/core/manifest";
import { compareNaturally, groupBy } from "../model/collections.js";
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

export interface StackFilter {
  /** The names of the stacks, or globs. One that matches no stack is an error. @default all on the server */
  readonly stacks?: readonly string[];
  /** Only the stacks with this home project. @default those of any */
  readonly project?: string;
}

/** What each of the chosen stacks owns, in the order of the construct paths. */
export function byStack(
  { resources }: Graph,
  { stacks: names, project }: StackFilter,
): { name: string; home: string; owned: Owned[] }[] {
  const all = resources.flatMap((resource) => (resource.marker ? { resource, marker: resource.marker } : []));
  all.sort((one, other) => compareNaturally(one.marker.path, other.marker.path));
  const found = [...groupBy(all, ({ marker }) => JSON.stringify([marker.stack, marker.home]))].map(([key, owned]) => {
    const [name, home] = JSON.parse(key);
    return { name, home, owned };
  });
  const inProject = found.filter(({ home }) => (project ?? home) === home);
  const absent = names?.filter((glob) => !inProject.map(({ name }) => name).some(pathMatcher([glob]))) ?? [];
  if (absent.length > 0) throw new LxdcdkError(absent.map((name) => ({ message: `No stack "${name}" is deployed.` })));
  const isNamed = pathMatcher(names ?? ["*"]);
  return inProject.filter(({ name }) => isNamed(name));
}

export function stacksOn(graph: Graph, filter: StackFilter): StackStatus[] {
  return byStack(graph, filter).map(({ name, home, owned }) => ({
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
    create && "being created",
    movingTo && `being renamed or moved to "${movingTo.name}"`,
    boot && "not yet up and healthy",
    propagate && "not yet applied to every instance",
    run && "the command still has to run",
    quiesced && "quiesced for a backup",
    restore && "half restored by a rollback",
    trial && "left over from a trial",
    turn && (turn === "new" ? "not yet in service" : "out of service for a change"),
  ];
  return parts.filter(Boolean).join(", ") || "a change was interrupted";
}
