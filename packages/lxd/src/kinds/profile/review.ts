import { deviceField, type Fields, withChanges } from "../../model/fields.js";
import { worstOf } from "../../model/impact.js";
import { type Draft, isRunning, type Remark, titleOf } from "../draft.js";
import { type Effect, effectsOf } from "../instance/effects.js";
import { type Expanded, expand, partOf, partsOf, profilesOf, rootDiskOf } from "../instance/expanded.js";
import { rootDiskObjection } from "../instance/refusals.js";
import { addPendingRestart, awaitedBy, waitingParts } from "../instance/restarts.js";

/** A profile's change reaches its instances at once, whoever owns them. */
export function reviewProfile(profile: Draft): void {
  const { live, scene } = profile;
  if (!live || !profile.after) return;
  const unpropagated = live.marker?.unfinished?.propagate;
  if (profile.edits.length === 0 && !live.marker?.awaitingRestart && !unpropagated) return;

  if (unpropagated) {
    const parts = new Set(Object.keys(unpropagated).map(partOf));
    profile.notes.push(`Some instance may not have taken ${[...parts].join(", ")}. It is taken back and given again.`);
    profile.impact = "interrupt";
  }
  for (const edit of profile.edits) Object.assign(edit, { impact: "none", note: undefined });
  for (const instance of scene.users(profile)) {
    if (instance.action === "delete" || instance.live?.gone) continue;
    const awaited = awaitedBy(instance).filter(({ source }) => source === profile);
    addPendingRestart(
      instance,
      awaited.map(({ part }) => part),
    );
    if (profile.edits.length > 0) reach(profile, instance);
  }
}

/** The server keeps a root disk on the profile that an instance has it from, even if another has one just like it. */
function relianceObjection(profile: Draft, instance: Draft): Remark | undefined {
  const [old, root] = [profile.before, profile.after].map((fields) => rootDiskOf(expand([fields])));
  if (!old || old.device.get("pool") === root?.device.get("pool") || rootDiskOf(expand([instance.before])))
    return undefined;
  const field = `devices.${old.name}`;
  const giver = profilesOf(instance, instance.before).findLast(({ before }) => partsOf(before).has(field));
  if (giver !== profile) return undefined;
  return {
    field,
    message: `The ${titleOf(instance)} has its root disk from this profile, so the server keeps it there.`,
    mend: "Give the instance a root disk of its own, in a deploy before this one.",
  };
}

function reach(profile: Draft, instance: Draft): void {
  const { scene } = profile;
  const mergedWith = (fields: Fields | undefined): Expanded =>
    expand([
      ...profilesOf(instance, instance.before).map((each) => (each === profile ? fields : each.before)),
      instance.before,
    ]);
  const effectsNow = (): Effect[] => effectsOf(instance, mergedWith(profile.before), mergedWith(profile.after));

  const planned = effectsNow();
  const held = holdBack(instance, planned, mergedWith(profile.before));
  const direct = held.size > 0 ? effectsNow() : planned;

  const objection =
    rootDiskObjection(instance, mergedWith(profile.before), mergedWith(profile.after)) ??
    relianceObjection(profile, instance);
  if (objection) scene.refuse(profile, objection);
  if (!isRunning(instance)) return;

  const unstoppable = direct.find(({ impact }) => impact === "restart");
  if (unstoppable) {
    scene.refuse(profile, {
      field: partOf(unstoppable.id),
      message: `This cannot change under the running ${titleOf(instance)}, and this deploy cannot restart it in turn.`,
      mend: "Stop it first, or make the change on the instance.",
    });
  }
  // What the instance is about to declare itself never reaches it.
  const own = partsOf(instance.declared?.wanted);
  const effects = [...direct, ...planned.filter(({ id }) => held.has(partOf(id)) && !own.has(partOf(id)))];
  if (effects.length === 0) return;
  addPendingRestart(instance, waitingParts(direct));
  const fields = [...new Set(effects.flatMap(({ id }) => partOf(id) ?? []))];
  profile.reaches.push({ instance, impact: worstOf(effects), fields });
  for (const edit of profile.edits) {
    const effect = effects.find(({ id }) => id === edit.id);
    if (effect && worstOf([edit, effect]) !== edit.impact)
      Object.assign(edit, { impact: effect.impact, note: effect.note });
  }
}

/**
 * Gives an instance of this deploy its own copy of what the profile is about to change, where the change must wait
 * for its turn to restart, or where it takes a device over from the profile and would lose it in between.
 */
function holdBack(instance: Draft, effects: readonly Effect[], current: Expanded): Set<string | undefined> {
  const { declared, before } = instance;
  if (!declared || !before || !instance.selected || declared.adopts) return new Set();
  const own = partsOf(declared.wanted);
  const mustWait = ({ id, impact }: Effect): boolean =>
    (impact === "restart" && isRunning(instance)) || (id.startsWith("devices ") && own.has(partOf(id)));
  const parts = new Set(effects.filter(mustWait).map(({ id }) => partOf(id)));

  const values = [
    ...[...current.config].map(([key, after]) => ({ id: `config ${key}`, after })),
    ...[...current.devices].flatMap(([name, device]) =>
      [...device].map(([key, after]) => ({ id: deviceField(name, key), after })),
    ),
  ].filter(({ id }) => parts.has(partOf(id)));
  const held = withChanges(new Map(), values);
  if (held.size > 0) instance.scene.hold(instance, held);
  return partsOf(held);
}
