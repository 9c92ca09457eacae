import type { Draft } from "../draft.js";
import type { Effect } from "./effects.js";
import { partOf, partsOf, profilesOf } from "./expanded.js";
import { isUp, lastStart } from "./status.js";

/** The keys and devices stored since a running instance last started, each with the resource that stored it. */
export function awaitedBy(instance: Draft): { part: string; source: Draft }[] {
  const { live } = instance;
  if (!live || !isUp(live)) return [];
  const started = Date.parse(lastStart(live));
  const layers = [...profilesOf(instance, instance.before), instance];
  return layers.flatMap((source, index) =>
    Object.entries(source.live?.marker?.awaitingRestart ?? {})
      .filter(([, since]) => started <= Date.parse(since))
      .filter(([part]) => !layers.slice(index + 1).some((later) => partsOf(later.before).has(part)))
      .map(([part]) => ({ part, source })),
  );
}

export function waitingParts(effects: readonly Effect[]): string[] {
  return effects.flatMap(({ id, impact }) => (impact === "next-boot" && partOf(id)) || []);
}

export function addPendingRestart(instance: Draft, parts: readonly string[]): void {
  if (parts.length > 0) instance.pendingRestart = [...new Set([...instance.pendingRestart, ...parts])].sort();
}
