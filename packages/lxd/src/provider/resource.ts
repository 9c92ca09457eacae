import {
  holdsSecret,
  type Json,
  type MemberManifest,
  type Reference,
  type ResourceManifest,
  type RolloutManifest,
  type Value,
} from "@lxdcdk/core/manifest";
import type { ServerInfo } from "../client/index.js";
import type { Address } from "../model/address.js";
import type { Archive } from "../model/archive.js";
import { closureOf, groupBy, oncePer } from "../model/collections.js";
import type { FieldId, Fields } from "../model/fields.js";
import type { Action, Impact } from "../model/impact.js";
import type { Live, RunQuery, ServerState } from "../model/live.js";
import { isKeptAt, type Marker, SECRET } from "../model/marker.js";
import type { KnownSecrets } from "../model/secret.js";
import { apiOf, type Kind, type Registry } from "./kind.js";

/** One resource of a graph: how it is, how it is desired, and the change between the two. Only the planner alters it. */
export interface Resource {
  readonly kind: Kind;
  readonly graph: Graph;
  /** Where it will be. */
  readonly address: Address;
  readonly live?: Live;
  readonly desired?: Desired;
  /** This plan may change it. */
  readonly selected: boolean;
  /** Absent: nothing is written. */
  readonly action?: Action;
  /** The live fields, with the renames of what they refer to carried out. */
  readonly before?: Fields;
  /** Inherited values that are first copied onto it, so that a change to their source does not reach it too early. */
  readonly pinned?: Fields;
  /** The values that it has for a while, so that another change can go before its own. `undefined` is unset. */
  readonly interim?: ReadonlyMap<FieldId, Value | undefined>;
  /** The fields once the plan is applied. Absent: it will not exist. */
  readonly after?: Fields;
  /** The marker once the plan is applied. */
  readonly marker?: Marker;
  /** The cluster member that the plan has picked for it, where its address has none. */
  readonly member?: string;
  readonly edits: readonly Edit[];
  /** The impact of the action itself, whatever its edits. This is what needs consent. */
  readonly impact: Impact;
  /** The change does more than its edits: a command is to run, or an earlier deploy left work unfinished. */
  readonly hasWork: boolean;
  /** The plan cannot tell whether the work is needed. The deploy asks the kind's `isDue`. */
  readonly isConditional?: boolean;
  /** The change takes an instance out of service for a while, so it needs a turn even outside a rollout. */
  readonly rolling: boolean;
  /**
   * The plan shows that content which lxdcdk may not have written is overwritten or deleted. This is that content's
   * version.
   */
  readonly showsOverwrite?: string;
  /** The running instances that the change reaches. */
  readonly reaches: readonly Reached[];
  /** The keys and devices that are, or will be, waiting for it to restart. */
  readonly pendingRestart: readonly string[];
  /** Where its data comes back from, before it gets its desired fields. */
  readonly restoration?: Restoration;
  /** The change takes the live instance out of service and keeps it, where it would otherwise be wiped. */
  readonly keepsOld?: true;
  /** One of its triggers changes. */
  readonly isTriggered?: true;
  /** Only its marker is written, even if it is new. */
  readonly isRecordOnly?: true;
  /** Another resource's change stops it, and its own change starts it again. */
  readonly isStoppedEarlier?: true;
}

/** A snapshot may be one of the kept instance. */
export interface Restoration {
  readonly archive?: Archive;
  readonly kept?: Resource;
  /** `newer`: the snapshots that were taken after it. */
  readonly snapshot?: { readonly name: string; readonly newer: readonly string[] };
  /** The resource as it was then. */
  readonly former: Live;
}

/** A resource in the code, once the planner has compared it. */
export interface DesiredResource extends Resource {
  readonly desired: Desired;
  readonly marker: Marker;
}

/** What the code says of a resource. */
export interface Desired {
  readonly manifest: ResourceManifest;
  readonly app?: string;
  readonly stack: string;
  readonly home: string;
  /** The project that was asked for, from which its references are resolved. */
  readonly project: string;
  /** An empty value means that the field must be unset. */
  readonly fields: Fields;
  /** Whether a field, or an option such as `image`, is left alone after creation. */
  readonly ignores: (id: FieldId) => boolean;
  /** The resource exists, and is not this app's. */
  readonly adopts: boolean;
  /** `--replace` names it. */
  readonly mustReplace: boolean;
  /** `--restart` names it. */
  readonly mayRestart: boolean;
  readonly protectsStack?: true;
  readonly membership?: Membership;
  /** `--snapshot` is given. */
  readonly takesSnapshots?: boolean;
  /** The id of the rollback that this plan is. */
  readonly rollback?: string;
  /** The plan checks its assets, since they may be missing or come from a backup. */
  readonly checksAssets?: boolean;
}

/** The member of a rollout that a resource belongs to. All resources of one member share this object. */
export interface Membership {
  readonly rollout: RolloutManifest;
  readonly member: MemberManifest;
}

/** The change to one field. */
export interface Edit {
  readonly id: FieldId;
  readonly before?: Value;
  /** Still holds tokens if the value is known only during the deploy. */
  readonly after?: Value;
  readonly cause: "code" | "drift";
  readonly impact: Impact;
  readonly note?: string;
  readonly secret?: boolean;
  /** The body has no such field, as with `running` and `image`, so one of the kind's steps carries the edit out. */
  readonly virtual?: true;
}

export interface Reached {
  readonly instance: Resource;
  readonly impact: Impact;
  readonly fields: readonly string[];
}

export interface Link {
  readonly reference: Reference;
  /** Absent: there is no such resource. */
  readonly target?: Resource;
}

export type Resolution =
  | { readonly value: Json }
  /** `later`: the deploy will find out. */
  | { readonly missing: string; readonly later: boolean; readonly secret?: true };

/** One server's resources, live and desired, and the references between them. */
export interface Graph {
  readonly state: ServerState;
  readonly server: ServerInfo;
  readonly query: RunQuery;
  readonly kinds: Registry;
  readonly resources: readonly Resource[];
  readonly secrets: KnownSecrets;
  all(kind: string): readonly Resource[];
  /** What will be at an address. `project` may be any from which it can be seen. */
  find(address: Address): Resource | undefined;
  parentOf(resource: Resource): Resource | undefined;
  /** What it refers to or lives in, now or once the plan is applied. */
  links(resource: Resource, when: "before" | "after"): readonly Link[];
  /** What refers to it or lives in it now. */
  users(resource: Resource): readonly Resource[];
  /** What a desired value will be, as far as a plan can know. */
  resolve(value: Value): Resolution;
  isSecret(value: Value | undefined): boolean;
}

export function targetsOf<Target>(links: readonly { readonly target?: Target }[]): Target[] {
  return links.map(({ target }) => target).filter((target) => target !== undefined);
}

export function isDesired(resource: Resource): resource is DesiredResource {
  return resource.desired !== undefined && resource.marker !== undefined;
}

/** The construct path, now or when it was last deployed. */
export function constructPathOf(resource: Resource): string | undefined {
  return resource.desired?.manifest.path ?? resource.live?.marker?.path;
}

/** As in `container "db"`. */
export function titleOf(resource: Resource): string {
  const { name } = resource.live?.address ?? resource.address;
  return `${resource.kind.noun(resource.after ?? resource.before ?? resource.desired?.fields)} "${name}"`;
}

/** The first few of some resources, for a message. */
export function titlesOf(resources: readonly Resource[]): string {
  const shown = resources.slice(0, 5).map(titleOf);
  if (resources.length > shown.length) shown.push(`${resources.length - shown.length} more`);
  return new Intl.ListFormat("en-GB").format(shown);
}

export function isRunning({ kind, live }: Resource): boolean {
  return live !== undefined && (kind.power?.isRunning(live) ?? false);
}

/** Whether a command can start in an instance. In a frozen guest, one would wait for ever. */
export function isServing({ body }: Live): boolean {
  return body.status === "Running" || body.status === "Ready";
}

/** Whether a resource runs once the plan has dealt with it, or left it out. */
export function runsAfterwards(resource: Resource): boolean {
  return resource.selected && resource.desired
    ? (resource.kind.power?.willRun(resource) ?? false)
    : isRunning(resource);
}

/** The instance that a change is to, or is in, or the only one that it stops. */
export function instanceBehind(resource: Resource): Resource | undefined {
  if (resource.kind.power) return resource;
  const parent = resource.graph.parentOf(resource);
  return parent?.kind.power
    ? parent
    : resource.rolling && resource.reaches.length === 1
      ? resource.reaches[0]?.instance
      : undefined;
}

const contentsByParent = oncePer((graph: Graph) => groupBy(graph.resources, (each) => graph.parentOf(each)));

/** What lives in a resource, or is to live in it. */
export function contentsOf(resource: Resource): readonly Resource[] {
  return contentsByParent(resource.graph).get(resource) ?? [];
}

/** What uses a resource now, directly or through others. */
export function allUsersOf(resource: Resource): Resource[] {
  const { graph } = resource;
  return [...closureOf(graph.users(resource), (user) => graph.users(user))];
}

export function runningUsersOf(resource: Resource): Resource[] {
  return allUsersOf(resource).filter(isRunning);
}

/** The running instances that a change interrupts without listing them in `reaches`, as a network's does. */
export function interruptedBy(resource: Resource): Resource[] {
  const { kind, edits, reaches } = resource;
  const interrupts = !kind.power && reaches.length === 0 && edits.some(({ impact }) => impact === "interrupt");
  return interrupts ? runningUsersOf(resource) : [];
}

/** The instances of the member that an instance belongs to. One outside any rollout stands alone. */
export function instancesOfMember(instance: Resource): readonly Resource[] {
  const membership = instance.desired?.membership;
  return (membership && instancesByMember(instance.graph).get(membership)) ?? [instance];
}

const instancesByMember = oncePer((graph: Graph) =>
  groupBy(
    graph.resources.filter(({ kind }) => kind.power),
    ({ desired }) => desired?.membership,
  ),
);

/** Whether the resource is made from scratch. */
export function isNew({ action }: Resource): boolean {
  return action === "create" || action === "replace";
}

/** Whether the resource is made with none of its former data. */
export function startsEmpty(resource: Resource): boolean {
  return isNew(resource) && !resource.restoration;
}

/** Whether it is an instance that a rebuild took out of service. */
export function isKept({ live }: Resource): boolean {
  return live !== undefined && isKeptAt(live.address, live.marker);
}

/** Whether the live resource is deleted, with or without a replacement. */
export function isWiped({ action }: Resource): boolean {
  return action === "delete" || action === "replace";
}

/** Whether the plan changes more than the resource's marker. */
export function isRealChange(resource: Resource | undefined): boolean {
  return resource?.action !== undefined && !isMarkerOnly(resource);
}

export function isMarkerOnly({ action, edits, hasWork, isRecordOnly }: Resource): boolean {
  if (isRecordOnly) return true;
  const leavesResource = action === "update" || action === "adopt" || action === "retain" || action === "release";
  return leavesResource && edits.length === 0 && !hasWork;
}

/** Which part of its own address a resource changes, if any. Following a parent does not count. */
export function relocationOf({ live, address }: Resource): "rename" | "move" | undefined {
  if (!live) return undefined;
  const { pool, project, member = address.member } = live.address;
  const isMoved = pool !== address.pool || project !== address.project || member !== (address.member ?? member);
  if (address.parent === undefined && isMoved) return "move";
  return live.address.name === address.name ? undefined : "rename";
}

/** A virtual edit: one to a setting, such as `image`, that the body does not have. */
export function optionEdit(
  id: FieldId,
  before: Value | undefined,
  after: Value | undefined,
  impact: Impact = "none",
): Edit {
  return { id, before, after, cause: "code", impact, virtual: true };
}

/** Whether a resource, or one that it takes values from, has a secret in this field. Without a field: in any. */
export function keepsSecretAt(resource: Resource, id?: FieldId): boolean {
  const sources = (["before", "after"] as const).flatMap((when) => resource.graph.links(resource, when));
  return [resource, ...sources.flatMap(({ target }) => target ?? [])].some(({ live, marker, desired }) => {
    // The planned marker also knows of the secrets that a resource reads from others.
    const markers = [live?.marker?.declared ?? {}, marker?.declared ?? {}];
    const checksums = markers.flatMap((sums) => (id === undefined ? Object.values(sums) : sums[id]));
    return (
      checksums.includes(SECRET) || holdsSecret(id === undefined ? desired?.manifest.spec : desired?.fields.get(id))
    );
  });
}

/** Whether the server says that there is nothing at an address, or below it. A plan without a server never does. */
export function serverLacks({ query, kinds }: Graph, address: Address, ...below: string[]): boolean {
  const path = apiOf(kinds.get(address.kind)).url(address, ...below);
  return query({ id: `lacks ${path}`, run: async (client) => (await client.find(path)) === undefined }) ?? false;
}
