import { referencesIn, splitList } from "@lxdcdk/core/manifest";
import { DEFAULT_PROJECT, keyOf } from "../../model/address.js";
import { append, oncePer } from "../../model/collections.js";
import { configField, type Fields, isOn, textAt, unflatten } from "../../model/fields.js";
import { membersOf } from "../../provider/cluster/members.js";
import type { Graph, Resource } from "../../provider/resource.js";
import { isAttachedOnOneMember, isLocal } from "../storage/drivers.js";

// Which member each instance and local volume is on, or is to be on. An instance can mount only its member's volumes.

export const layoutOf = oncePer((graph: Graph) => new Layout(graph));

function poolOf({ graph, address: { pool = "" } }: Resource): Fields | undefined {
  const storagePool = graph.find({ kind: "storage-pool", name: pool });
  return storagePool?.desired?.fields ?? storagePool?.live?.fields;
}

export function isOnLocalPool(volume: Resource): boolean {
  return isLocal(poolOf(volume));
}

/** Whether a volume is on a shared pool such as Ceph RBD, which lets the instances of only one member have it. */
export function isExclusive(volume: Resource): boolean {
  const content = textAt(volume.desired?.fields ?? volume.before, "content_type") ?? "filesystem";
  return isAttachedOnOneMember(poolOf(volume), content, volume.graph.server.flavor);
}

/** The member that an instance or a local volume is on now. */
export function locationOf({ live }: Resource): string | undefined {
  return (!live?.gone && live?.body.location) || undefined;
}

/** The member that a local volume is to be on, where the code or the server has settled that. */
export function plannedMemberOf(volume: Resource): string | undefined {
  const { desired, selected } = volume;
  const target = desired?.manifest.target;
  return (selected && !desired?.ignores("target") ? target : undefined) ?? locationOf(volume) ?? target;
}

/** The members that a target stands for once the plan is applied; `undefined` for a group that does not exist. */
export function membersIn(graph: Graph, target: string | undefined): string[] | undefined {
  if (target === undefined) return membersOf(graph)?.map(({ name }) => name) ?? [];
  if (!target.startsWith("@")) return [target];
  const group = graph.find({ kind: "cluster-group", name: target.slice(1) });
  if (!group) return undefined;
  const desired = group.desired?.ignores("members") ? undefined : group.desired?.fields.get("members");
  return [...((desired ?? group.live?.fields.get("members") ?? []) as readonly string[])];
}

/** Whether an instance is where its target allows, or is to be left where it is. */
export function staysPut(instance: Resource): boolean {
  const { graph, desired, live } = instance;
  const location = locationOf(instance);
  if (location === undefined) return false;
  if (!desired?.manifest.target || desired.ignores("target") || live?.body.config?.["volatile.evacuate.origin"]) {
    return true;
  }
  return membersIn(graph, desired.manifest.target)?.includes(location) ?? true;
}

/** The volumes that an instance mounts or is to mount, by its own devices or its profiles'. */
export function volumesOf(instance: Resource, when: "before" | "after"): Resource[] {
  const { graph, address } = instance;
  // A volume is placed before its instances are reviewed, so `after` would be too early to read.
  const namedBy = ({ desired, before }: Resource, kind: string): Resource[] => {
    const fields = (when === "after" && desired?.fields) || before || new Map();
    return referencesIn(unflatten(fields)).flatMap(
      (reference) => (reference.kind === kind && graph.find({ ...reference, project: address.project })) || [],
    );
  };
  const volumes = [instance, ...namedBy(instance, "profile")].flatMap((layer) => namedBy(layer, "volume"));
  return [...new Set(volumes)];
}

export function localVolumesOf(instance: Resource, when: "before" | "after"): Resource[] {
  return volumesOf(instance, when).filter(isOnLocalPool);
}

/** The architectures that a member runs besides its own. */
const ALSO_RUNS: Readonly<Record<string, readonly string[]>> = {
  x86_64: ["i686"],
  aarch64: ["armv6l", "armv7l", "armv8l"],
  armv7l: ["armv6l"],
  ppc64: ["ppc"],
};

/**
 * The members that the server lets an instance be on: by its architecture, and by the groups of a restricted project.
 * `isScheduled`: nothing names the member, so `scheduler.instance` counts too.
 */
function permitted(instance: Resource, names: readonly string[], isScheduled: boolean): string[] {
  const { graph, address, desired, live } = instance;
  const { image: name = "", copyOf } = desired?.manifest.options ?? {};
  const origin = graph.find({
    kind: copyOf ? "instance" : "image",
    project: address.project,
    name: copyOf?.name ?? name,
  });
  const architecture = (live ?? origin?.live)?.body.architecture;
  const project = graph.find({ kind: "project", name: address.project ?? DEFAULT_PROJECT });
  const setting = (key: string): string | undefined =>
    textAt(project?.desired?.fields, configField(key)) ?? textAt(project?.before, configField(key));
  const groups = isOn(setting("restricted")) ? splitList(setting("restricted.cluster.groups") ?? "") : [];
  const inGroups = groups.flatMap((group) => membersIn(graph, `@${group}`) ?? []);
  const isForGroup = desired?.manifest.target?.startsWith("@");

  return (membersOf(graph) ?? []).flatMap((member) => {
    const runs = [member.architecture, ...(ALSO_RUNS[member.architecture] ?? [])];
    const fits = typeof architecture !== "string" || runs.includes(architecture);
    const isAllowed =
      groups.length === 0 || inGroups.includes(member.name) || member.groups.some((it) => groups.includes(it));
    const isOffered = !isScheduled || member.scheduler === "all" || (member.scheduler === "group" && isForGroup);
    return names.includes(member.name) && fits && isAllowed && isOffered ? member.name : [];
  });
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
      for (const volume of volumesOf(instance, "after")) {
        if (instance.desired || isExclusive(volume)) append(this.mounters, volume, instance);
      }
    }
  }

  /** The members that have, or will have, a volume of this one's name. Empty: none has been picked yet. */
  holders(volume: Resource): string[] {
    return (this.sameName.get(keyOf(volume.address)) ?? []).flatMap(
      (each) => plannedMemberOf(each) ?? this.chosen.get(each) ?? [],
    );
  }

  /** The other instances that have an exclusive volume, or will, with their members where those are known yet. */
  sharers(volume: Resource, instance: Resource): { other: Resource; member?: string }[] {
    return (this.mounters.get(volume) ?? []).flatMap((other) => {
      if (other === instance || other.action === "delete") return [];
      const open = this.openTo(other);
      return { other, member: other.member ?? (open.length === 1 ? open[0] : undefined) };
    });
  }

  /** The members that an instance may be on: its present one, or else those of its target that the server would take. */
  openTo(instance: Resource): string[] {
    const location = locationOf(instance);
    if (location !== undefined && staysPut(instance)) return [location];
    const target = instance.desired?.manifest.target;
    const isWithData = localVolumesOf(instance, "after").some(
      (volume) => locationOf(volume) ?? volume.desired?.manifest.target,
    );
    const isScheduled = target === undefined ? !isWithData : target.startsWith("@");
    return permitted(instance, membersIn(this.graph, target) ?? [], isScheduled);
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
