// Which member each instance and local volume is on, or is to be on. An instance can mount only its member's volumes.
import { referencesIn } from "@lxdcdk/core/manifest";
import { keyOf } from "../../model/address.js";
import { append } from "../../model/collections.js";
import { textAt, unflatten } from "../../model/fields.js";
import type { Draft, Scene } from "../draft.js";
import { membersOf } from "./members.js";

/** Every other driver shows all members the same volumes. */
const LOCAL_DRIVERS = ["dir", "btrfs", "lvm", "zfs"];

const layouts = new WeakMap<Scene, Layout>();

export function layoutOf(scene: Scene): Layout {
  const layout = layouts.get(scene) ?? new Layout(scene);
  layouts.set(scene, layout);
  return layout;
}

export function isOnLocalPool({ scene, address: { pool = "" } }: Draft): boolean {
  const holder = scene.find({ kind: "storage-pool", name: pool });
  return LOCAL_DRIVERS.includes(textAt(holder?.declared?.wanted ?? holder?.live?.fields, "driver") ?? "");
}

/** The member that an instance or a local volume is on now. */
export function locationOf({ live }: Draft): string | undefined {
  return live && !live.gone && live.body.location ? String(live.body.location) : undefined;
}

/** The members that a target stands for once the plan is applied; `undefined` for a group that does not exist. */
export function membersIn(scene: Scene, target: string | undefined): string[] | undefined {
  if (target === undefined) return membersOf(scene)?.map(({ name }) => name) ?? [];
  if (!target.startsWith("@")) return [target];
  const group = scene.find({ kind: "cluster-group", name: target.slice(1) });
  if (!group) return undefined;
  const declared = group.declared?.ignores("members") ? undefined : group.declared?.wanted.get("members");
  return [...((declared ?? group.live?.fields.get("members") ?? []) as readonly string[])];
}

/** Whether an instance is where its target allows, or is to be left where it is. */
export function staysPut(instance: Draft): boolean {
  const { scene, declared, live } = instance;
  const location = locationOf(instance);
  if (location === undefined) return false;
  if (!declared?.resource.target || declared.ignores("target") || live?.body.config?.["volatile.evacuate.origin"]) {
    return true;
  }
  return membersIn(scene, declared.resource.target)?.includes(location) ?? true;
}

/** The local volumes that an instance mounts or is to mount, by its own devices or its profiles'. */
export function localVolumesOf(instance: Draft, when: "before" | "after"): Draft[] {
  const { scene, address } = instance;
  // A volume is placed before its instances are drafted, so `after` would be too early to read.
  const namedBy = ({ declared, before }: Draft, kind: string): Draft[] => {
    const fields = (when === "after" && declared?.wanted) || before || new Map();
    return referencesIn(unflatten(fields)).flatMap(
      (reference) => (reference.kind === kind && scene.find({ ...reference, project: address.project })) || [],
    );
  };
  const volumes = [instance, ...namedBy(instance, "profile")].flatMap((layer) => namedBy(layer, "volume"));
  return [...new Set(volumes)].filter(isOnLocalPool);
}

export class Layout {
  /** The members that this plan has picked. */
  readonly chosen = new Map<Draft, string>();
  private readonly load = new Map<string, number>();
  private readonly mounters = new Map<Draft, Draft[]>();
  /** Each member can have a volume of the same name. */
  private readonly namesakes = new Map<string, Draft[]>();

  constructor(private readonly scene: Scene) {
    for (const volume of scene.all("volume")) append(this.namesakes, keyOf(volume.address), volume);
    for (const instance of scene.all("instance")) {
      const location = locationOf(instance);
      if (location !== undefined) this.count(location);
      if (!instance.declared) continue;
      for (const volume of localVolumesOf(instance, "after")) append(this.mounters, volume, instance);
    }
  }

  /** The members that have, or will have, a volume of this one's name. None: that is still open. */
  holders(volume: Draft): string[] {
    return (this.namesakes.get(keyOf(volume.address)) ?? []).flatMap(
      (each) => locationOf(each) ?? each.declared?.resource.target ?? this.chosen.get(each) ?? [],
    );
  }

  /** The members that an instance's own target, or its being there already, leaves open. */
  openTo(instance: Draft): string[] {
    const location = locationOf(instance);
    if (location !== undefined && staysPut(instance)) return [location];
    return membersIn(this.scene, instance.declared?.resource.target) ?? [];
  }

  /** Those of some members that have all of these volumes. */
  having(members: readonly string[], volumes: readonly Draft[]): string[] {
    const placed = volumes.map((volume) => this.holders(volume)).filter((holders) => holders.length > 0);
    return members.filter((member) => placed.every((holders) => holders.includes(member)));
  }

  /**
   * Picks one member for a new volume, the instances that mount it, their other new volumes, and so on.
   * Where none suits them all, one instance has its way, and the review of another says why it cannot follow.
   */
  placeVolume(volume: Draft, preferred?: string): string | undefined {
    if (this.chosen.has(volume)) return this.chosen.get(volume);
    const volumes = new Set([volume]);
    const instances = new Set<Draft>();
    let members = membersIn(this.scene, undefined) ?? [];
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

  /** As the server would: of those that are online, the one with the fewest instances. */
  pick(members: readonly string[]): string | undefined {
    const online = members.filter((name) => this.statusOf(name) === "Online");
    const [member] = (online.length > 0 ? online : members).toSorted(
      (one, other) => (this.load.get(one) ?? 0) - (this.load.get(other) ?? 0),
    );
    if (member !== undefined) this.count(member);
    return member;
  }

  statusOf(member: string): string | undefined {
    return membersOf(this.scene)?.find(({ name }) => name === member)?.status;
  }

  private count(member: string): void {
    this.load.set(member, (this.load.get(member) ?? 0) + 1);
  }
}
