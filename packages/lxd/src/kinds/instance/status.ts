import type { InstanceRef } from "../../client/index.js";
import { type Address, DEFAULT_PROJECT } from "../../model/address.js";
import type { Live } from "../../model/live.js";
import type { Draft } from "../draft.js";

export function refOf({ project = DEFAULT_PROJECT, name }: Address): InstanceRef {
  return { project, name };
}

/** Frozen and Ready instances count: they have processes that a stop would end. */
export function isUp({ body }: Live): boolean {
  return body.status !== "Stopped";
}

/** When it last started, by the server's clock and by whoever's hand. */
export function lastStart({ body }: Pick<Live, "body">): string {
  return String(body.last_used_at);
}

export function hasNeverRun(live: Live): boolean {
  return !isUp(live) && !(Date.parse(lastStart(live)) > 0) && !live.body.config?.["volatile.last_state.power"];
}

/**
 * An instance that has run was evidently made in full, which saves the write that would say so.
 * One that has not, and lacks the key that the server sets last, was left without a root disk.
 */
export function settleCreation(live: Live): Live {
  const { marker } = live;
  if (marker?.unfinished?.trial && hasNeverRun(live)) return { ...live, gone: true };
  if (!marker?.unfinished?.create) return live;
  if (hasNeverRun(live)) return live.body.config?.["volatile.apply_template"] ? live : { ...live, gone: true };
  const { create: _, ...rest } = marker.unfinished;
  return { ...live, marker: { ...marker, unfinished: Object.keys(rest).length > 0 ? rest : undefined } };
}

/** Whether it is to be running once the plan is applied. */
export function willRun({ declared, live, action }: Draft): boolean {
  const existing = action === "create" ? undefined : live;
  const running = existing && declared?.ignores("running") ? "unmanaged" : declared?.resource.options?.running;
  if (typeof running === "boolean") return running;
  return existing !== undefined && (isUp(existing) || existing.marker?.unfinished?.boot !== undefined);
}
