import { referencesIn } from "@lxdcdk/core/manifest";
import { apiPath } from "../../client/index.js";
import { keyOf } from "../../model/address.js";
import { append, oncePer } from "../../model/collections.js";
import { textAt, unflatten } from "../../model/fields.js";
import {
  membersOf,
  refuseUnknownMember,
  refuseUnlessClustered,
  refuseWhileDown,
} from "../../provider/cluster/members.js";
import { type Job, withProgress } from "../../provider/job.js";
import { type Diagnostic, type Proposal, type Proposals, refuse } from "../../provider/proposal.js";
import { type DesiredResource, type Graph, optionEdit, type Resource, titleOf } from "../../provider/resource.js";
import { usesCloudInit } from "./impacts.js";
import { expandOver, isUp, willRun } from "./state.js";

/** Picks the cluster member that an instance is to be on, where that is not left to the server. */
export function* placeInstance(resource: DesiredResource): Proposals {
  const { graph, live, action, edits } = resource;
  const { target } = resource.desired.manifest;
  if (target !== undefined) yield* refuseUnlessClustered(resource, "target");
  if (!membersOf(graph)) return;
  const location = locationOf(resource);
  if (target !== undefined && location === undefined) yield* refuseWhileDown(resource, target);
  const refusals = target === undefined ? [] : refuseUnknownTarget(resource, target);
  if (refusals.length > 0) return yield* refusals;

  const layout = layoutOf(graph);
  const moves = location !== undefined && !staysPut(resource);
  const volumes = [...localVolumesOf(resource, "after"), ...(moves ? localVolumesOf(resource, "before") : [])];
  if (volumes.length === 0 && !moves) return;
  const open = layout.openTo(resource);
  const member = layout.pick(layout.having(open, volumes));
  if (member === undefined) {
    if (action || edits.length > 0 || moves) yield refuse(separationRefusal(resource, open, volumes));
    return;
  }
  yield { member };
  if (member === location) return;
  yield* refuseWhileDown(resource, member);
  const impact = live && moves && isUp(live) && willRun(resource) ? "restart" : "none";
  yield { edits: [...edits, optionEdit("target", location, member, impact)] };
  if (!moves || action === "replace") return;
  // A rename or an adoption includes the move.
  if (action === undefined) yield { action: "move" };
  if (usesCloudInit(expandOver(resource, resource.after, "after"))) {
    yield { note: "On another member, cloud-init may run its first-boot steps again." };
  }
}

function refuseUnknownTarget(resource: Resource, target: string): Proposal[] {
  if (!target.startsWith("@")) return refuseUnknownMember(resource, "target", target);
  const members = membersIn(resource.graph, target);
  const group = `"${target.slice(1)}"`;
  const message = members ? `The cluster group ${group} has no members.` : `The cluster has no group ${group}.`;
  return members?.length ? [] : [refuse({ field: "target", message })];
}

function separationRefusal(resource: Resource, open: readonly string[], volumes: readonly Resource[]): Diagnostic {
  const layout = layoutOf(resource.graph);
  const either = (members: readonly string[]): string => members.map((member) => `"${member}"`).join(" or ");
  const places = [...new Set(volumes)].map((volume) => `${titleOf(volume)} is on ${either(layout.holders(volume))}`);
  return {
    field: "target",
    message: `It is to run on ${either(open)}, but ${places.join(", and ")}. A volume on a local pool can be mounted only on its own member.`,
    mend: "Keep them on one member, use a pool that all members share, or first detach the volume in a deploy of its own.",
  };
}

/** The member or group on which to create an instance. Absent: the server chooses. */
export function targetOf({ graph, member, desired }: Resource): string | undefined {
  return graph.server.clustered ? (member ?? desired?.manifest.target) : undefined;
}

/** Takes a stopped instance to its planned member. */
export async function moveToMember(job: Job): Promise<void> {
  const { project, name } = job.address;
  const target = targetOf(job.resource);
  // The server finishes a move whose deploy was killed.
  const isThere = (await job.read())?.body.location === target;
  job.useNewAddress();
  if (isThere) return;
  job.progress(`moving to ${target}`);
  await job.client.write(
    "POST",
    apiPath(["instances", name], { project, target }),
    { name, migration: true },
    withProgress(job),
  );
}

// Which member each instance and local volume is on, or is to be on. An instance can mount only its member's volumes.

/** Every other driver shows all members the same volumes. */
const LOCAL_DRIVERS = ["dir", "btrfs", "lvm", "zfs"];

export const layoutOf = oncePer((graph: Graph) => new Layout(graph));

export function isOnLocalPool({ graph, address: { pool = "" } }: Resource): boolean {
  const storagePool = graph.find({ kind: "storage-pool", name: pool });
  return LOCAL_DRIVERS.includes(textAt(storagePool?.desired?.fields ?? storagePool?.live?.fields, "driver") ?? "");
}

/** The member that an instance or a local volume is on now. */
export function locationOf({ live }: Resource): string | undefined {
  return (!live?.gone && live?.body.location) || undefined;
}

/** The members that a target stands for once the plan is applied; `undefined` for a group that does not exist. */
function membersIn(graph: Graph, target: string | undefined): string[] | undefined {
  if (target === undefined) return membersOf(graph)?.map(({ name }) => name) ?? [];
  if (!target.startsWith("@")) return [target];
  const group = graph.find({ kind: "cluster-group", name: target.slice(1) });
  if (!group) return undefined;
  const desired = group.desired?.ignores("members") ? undefined : group.desired?.fields.get("members");
  return [...((desired ?? group.live?.fields.get("members") ?? []) as readonly string[])];
}

/** Whether an instance is where its target allows, or is to be left where it is. */
function staysPut(instance: Resource): boolean {
  const { graph, desired, live } = instance;
  const location = locationOf(instance);
  if (location === undefined) return false;
  if (!desired?.manifest.target || desired.ignores("target") || live?.body.config?.["volatile.evacuate.origin"]) {
    return true;
  }
  return membersIn(graph, desired.manifest.target)?.includes(location) ?? true;
}

/** The local volumes that an instance mounts or is to mount, by its own devices or its profiles'. */
function localVolumesOf(instance: Resource, when: "before" | "after"): Resource[] {
  const { graph, address } = instance;
  // A volume is placed before its instances are reviewed, so `after` would be too early to read.
  const namedBy = ({ desired, before }: Resource, kind: string): Resource[] => {
    const fields = (when === "after" && desired?.fields) || before || new Map();
    return referencesIn(unflatten(fields)).flatMap(
      (reference) => (reference.kind === kind && graph.find({ ...reference, project: address.project })) || [],
    );
  };
  const volumes = [instance, ...namedBy(instance, "profile")].flatMap((layer) => namedBy(layer, "volume"));
  return [...new Set(volumes)].filter(isOnLocalPool);
}

/** Spreads a plan's new instances and volumes over the members. */
class Layout {
  /** The members that have been picked for volumes. */
  private readonly chosen = new Map<Resource, string>();
  private readonly load = new Map<string, number>();
  private readonly mounters = new Map<Resource, Resource[]>();
  /** Each member can have a volume of the same name. */
  private readonly sameName = new Map<string, Resource[]>();

  constructor(private readonly graph: Graph) {
    for (const volume of graph.all("volume")) append(this.sameName, keyOf(volume.address), volume);
    for (const instance of graph.all("instance")) {
      const location = locationOf(instance);
      if (location !== undefined) this.count(location);
      if (!instance.desired) continue;
      for (const volume of localVolumesOf(instance, "after")) append(this.mounters, volume, instance);
    }
  }

  /** The members that have, or will have, a volume of this one's name. Empty: none has been picked yet. */
  holders(volume: Resource): string[] {
    return (this.sameName.get(keyOf(volume.address)) ?? []).flatMap(
      (each) => locationOf(each) ?? each.desired?.manifest.target ?? this.chosen.get(each) ?? [],
    );
  }

  /** The members that an instance may be on: its present one, or else those of its target. */
  openTo(instance: Resource): string[] {
    const location = locationOf(instance);
    if (location !== undefined && staysPut(instance)) return [location];
    return membersIn(this.graph, instance.desired?.manifest.target) ?? [];
  }

  /** The members among these that have all of these volumes. */
  having(members: readonly string[], volumes: readonly Resource[]): string[] {
    const placed = volumes.map((volume) => this.holders(volume)).filter((holders) => holders.length > 0);
    return members.filter((member) => placed.every((holders) => holders.includes(member)));
  }

  /**
   * Picks one member for a new volume, the instances that mount it, their other new volumes, and so on.
   * Where none suits them all, the first instance decides, and the review of another says why it cannot follow.
   */
  placeVolume(volume: Resource, preferred?: string): string | undefined {
    if (this.chosen.has(volume)) return this.chosen.get(volume);
    const volumes = new Set([volume]);
    const instances = new Set<Resource>();
    let members = membersIn(this.graph, undefined) ?? [];
    for (const each of volumes) {
      for (const instance of this.mounters.get(each) ?? []) {
        if (instances.has(instance)) continue;
        instances.add(instance);
        const mounted = localVolumesOf(instance, "after");
        for (const other of mounted) if (this.holders(other).length === 0) volumes.add(other);
        const suitable = this.having(this.openTo(instance), mounted).filter((member) => members.includes(member));
        if (suitable.length > 0) members = suitable;
      }
    }
    const member = preferred !== undefined && members.includes(preferred) ? preferred : this.pick(members);
    if (member !== undefined) for (const each of volumes) this.chosen.set(each, member);
    return member;
  }

  /** Picks the online member with the fewest instances, as the server would. */
  pick(members: readonly string[]): string | undefined {
    const online = members.filter((name) => this.statusOf(name) === "Online");
    const [member] = (online.length > 0 ? online : members).toSorted(
      (one, other) => (this.load.get(one) ?? 0) - (this.load.get(other) ?? 0),
    );
    if (member !== undefined) this.count(member);
    return member;
  }

  private statusOf(member: string): string | undefined {
    return membersOf(this.graph)?.find(({ name }) => name === member)?.status;
  }

  private count(member: string): void {
    this.load.set(member, (this.load.get(member) ?? 0) + 1);
  }
}
