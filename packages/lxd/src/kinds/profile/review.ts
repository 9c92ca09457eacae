import type { RolloutManifest, Value } from "@lxdcdk/core/manifest";
import { type Expanded, expand, MASKING_DEVICE, rootDiskOf } from "../../model/devices.js";
import {
  configField,
  deviceField,
  deviceOf,
  type FieldId,
  type Fields,
  idsIn,
  NO_FIELDS,
  partOf,
  partsOf,
  withWrites,
} from "../../model/fields.js";
import { disturbs, isWorse, type Rating, worstOf } from "../../model/impact.js";
import type { Job } from "../../provider/job.js";
import { awaitDeletes, type Diagnostic, type Proposal, type Proposals, refuse } from "../../provider/proposal.js";
import { changedSincePlan, finderAmong, listedAt } from "../../provider/recheck.js";
import { isRunning, type Resource, titleOf } from "../../provider/resource.js";
import { type Effect, effectsOf, waitingParts } from "../instance/impacts.js";
import { staysPut } from "../instance/layout.js";
import { rootDiskRefusal } from "../instance/review.js";
import { awaitedBy, profilesOf } from "../instance/state.js";

/** A profile's change reaches its instances at once, whoever owns them. */
export function* reviewProfile(profile: Resource): Proposals {
  const { live, graph, edits } = profile;
  if (!live || !profile.after) return;
  const unpropagated = live.marker?.unfinished?.propagate;
  if (edits.length === 0 && !live.marker?.awaitingRestart && !unpropagated) return;
  if (unpropagated) {
    const parts = [...new Set(idsIn(unpropagated).map(partOf))].join(", ");
    yield { impact: "interrupt", note: `Some instance may not have taken ${parts}. It is taken back and given again.` };
  }
  const worst = new Map<FieldId, Rating>();
  for (const instance of graph.users(profile).filter(({ live }) => !live?.gone)) {
    // An instance that is deleted last gets the change too, unless it cannot take it.
    if (instance.action === "delete" && [...reach(profile, instance)].some(({ refusal }) => refusal)) {
      yield* awaitDeletes([instance]);
      continue;
    }
    const awaited = awaitedBy(instance).filter(({ source }) => source === profile);
    yield { for: instance, pendingRestart: awaited.map(({ part }) => part) };
    for (const { id, ...rating } of edits.length > 0 ? yield* reach(profile, instance) : []) {
      if (isWorse(rating.impact, worst.get(id)?.impact ?? "none")) worst.set(id, rating);
    }
  }
  yield { edits: edits.map((edit) => ({ ...edit, ...worst.get(edit.id) })) };
}

/** Merges an instance's `own` fields with its profiles as they are now, but with `fields` in place of this profile's. */
function mergedWith(
  profile: Resource,
  fields: Fields | undefined,
  instance: Resource,
  own = instance.before,
): Expanded {
  return expand([...profilesOf(instance, own).map((each) => (each === profile ? fields : each.before)), own]);
}

/** Proposes what the change means for one instance, and returns its effects on that instance if it runs. */
function* reach(profile: Resource, instance: Resource): Generator<Proposal, Effect[]> {
  const merged = (own: Fields | undefined): [before: Expanded, after: Expanded] => [
    mergedWith(profile, profile.before, instance, own),
    mergedWith(profile, profile.after, instance, own),
  ];
  const unpinned = merged(instance.before);
  const planned = effectsOf(instance, ...unpinned);
  const root = rootDiskTakenAway(profile, instance, instance.before);
  const rollout = rolloutHolding(profile, instance);
  const pin = valuesToPin(instance, planned, unpinned[0], { root, isInRollout: rollout !== undefined });
  if (pin.size > 0) yield { for: instance, pin };
  const own = new Map([...(instance.before ?? []), ...pin]);
  const versions = pin.size > 0 ? merged(own) : unpinned;
  yield { refusal: rootDiskRefusal(instance, ...versions) ?? rootDiskSourceRefusal(profile, instance, own) };
  if (!isRunning(instance)) return [];

  const direct = pin.size > 0 ? effectsOf(instance, ...versions) : planned;
  const restart = direct.find(({ impact }) => impact === "restart");
  if (restart) {
    const message = `This cannot change under the running ${titleOf(instance)}, and this deploy cannot restart that instance for it.`;
    yield refuse({ field: partOf(restart.id), message, mend: "Stop it first, or make the change on the instance." });
  }
  const disturbing = rollout && !restart && direct.find(({ impact }) => disturbs(impact));
  if (disturbing) yield refuse(cannotHold(instance, rollout.path, disturbing));
  // What the instance is about to declare itself never reaches it.
  const [pinned, declared] = [partsOf(pin), partsOf(instance.desired?.fields)];
  const isPutOff = (part: string | undefined): boolean => pinned.has(part) && !declared.has(part) && part !== root;
  const effects = [...direct, ...planned.filter(({ id }) => isPutOff(partOf(id)))];
  if (effects.length === 0) return [];
  yield { for: instance, leavesPending: waitingParts(direct) };
  yield {
    reach: { instance, impact: worstOf(effects), fields: [...new Set(effects.flatMap(({ id }) => partOf(id) ?? []))] },
  };
  return effects;
}

/** The rollout in which a running instance must not get the profile's change before its turn. */
function rolloutHolding(profile: Resource, instance: Resource): RolloutManifest | undefined {
  const membership = instance.desired?.membership;
  return isRunning(instance) && membership !== profile.desired?.membership ? membership?.rollout : undefined;
}

function cannotHold(instance: Resource, rollout: string, { id }: Effect): Diagnostic {
  const start = `The server gives this to all the profile's instances at once, so it would reach the ${titleOf(instance)} before the rollout ${rollout} gets to it.`;
  const field = partOf(id);
  if (!canBePinned(instance))
    return {
      field,
      message: `${start} This deploy cannot hold it back.`,
      mend: "Deploy the members with the profile.",
    };
  return {
    field,
    message: `${start} The instance has no earlier value to be held at.`,
    mend: "Set the key on the members, or put it in a further profile and add that to them.",
  };
}

function canBePinned({ desired, before, selected }: Resource): boolean {
  return desired !== undefined && before !== undefined && selected && !desired.adopts;
}

/**
 * An instance of this deploy gets its own copy of what the profile is about to change, where the change must wait for
 * the instance's restart or its turn, or where the instance would lose a device in between: one that it takes over from
 * the profile, or the `root` disk, which it may get from another.
 */
function valuesToPin(
  instance: Resource,
  effects: readonly Effect[],
  current: Expanded,
  { root, isInRollout }: { readonly root?: string; readonly isInRollout: boolean },
): Fields {
  if (!canBePinned(instance)) return NO_FIELDS;
  const own = partsOf(instance.desired?.fields);
  // An instance that is yet to move may not reach a volume or a parent that a device has on its next member.
  const holdsDevices = isInRollout || (instance.graph.server.clustered && !staysPut(instance));
  const mustWait = ({ id, impact }: Effect): boolean =>
    (impact === "restart" && isRunning(instance)) ||
    (isInRollout && disturbs(impact)) ||
    (deviceOf(id) !== undefined && (holdsDevices || own.has(partOf(id))));
  const parts = new Set([...effects.filter(mustWait).map(({ id }) => partOf(id)), root]);
  // A device that is new to such an instance is hidden until its own change.
  const added = holdsDevices ? effects.flatMap(({ id }) => deviceOf(id) ?? []) : [];
  const devices = new Map([...added.map((name) => [name, MASKING_DEVICE] as const), ...current.devices]);
  const values: [FieldId, Value][] = [
    ...[...current.config].map(([key, value]): [FieldId, Value] => [configField(key), value]),
    ...[...devices].flatMap(([name, device]) =>
      [...device].map(([key, value]): [FieldId, Value] => [deviceField(name, key), value]),
    ),
  ];
  return new Map(values.filter(([id]) => parts.has(partOf(id))));
}

/** The part that is the instance's root disk, if the instance has that from this profile and the profile gives it up. */
function rootDiskTakenAway(profile: Resource, instance: Resource, own: Fields | undefined): string | undefined {
  const [old, root] = [profile.before, profile.after].map((fields) => rootDiskOf(expand([fields])));
  if (!old || old.device.get("pool") === root?.device.get("pool") || rootDiskOf(expand([own]))) return undefined;
  const part = `devices.${old.name}`;
  return profilesOf(instance, own).findLast(({ before }) => partsOf(before).has(part)) === profile ? part : undefined;
}

/** The server keeps a root disk on the profile that an instance has it from, even if another has one just like it. */
function rootDiskSourceRefusal(profile: Resource, instance: Resource, own: Fields): Diagnostic | undefined {
  const field = rootDiskTakenAway(profile, instance, own);
  if (field === undefined) return undefined;
  return {
    field,
    message: `The ${titleOf(instance)} has its root disk from this profile, so the server keeps it there.`,
    mend: "Deploy the instance with the profile, or first give it a root disk of its own.",
  };
}

/** Fails if the profile's edits would reach a running instance that the plan did not know to be using it. */
export async function recheckProfile(job: Job): Promise<void> {
  const { resource } = job;
  if (!resource.before || !resource.after || resource.edits.every(({ id }) => id === "description")) return;
  const graph = await job.observe();
  const profile = listedAt(graph, job.address);
  if (!profile?.before) return;
  const plannedAs = finderAmong(resource.graph.users(resource));
  const edited = withWrites(profile.before, resource.edits);

  for (const instance of graph.users(profile).filter(isRunning)) {
    const planned = plannedAs(instance);
    if (planned && isRunning(planned)) continue;
    const [before, after] = [mergedWith(profile, profile.before, instance), mergedWith(profile, edited, instance)];
    if (worstOf(effectsOf(instance, before, after)) === "none") continue;
    throw changedSincePlan(instance, planned ? "has been started" : `has come to use the ${titleOf(resource)}`);
  }
}
