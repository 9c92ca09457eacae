import { withChanges } from "../../model/fields.js";
import { worstOf } from "../../model/impact.js";
import { isRunning, titleOf } from "../draft.js";
import { effectsOf } from "../instance/effects.js";
import { expand, profilesOf } from "../instance/expanded.js";
import type { Job } from "../job.js";
import { changedSincePlan, finderAmong, listedAt } from "../recheck.js";

/** Fails if the profile's edits would reach a running instance that the plan did not know to be using it. */
export async function recheckProfile(job: Job): Promise<void> {
  const { draft } = job;
  if (!draft.before || !draft.after || draft.edits.every(({ id }) => id === "description")) return;
  const scene = await job.observe();
  const profile = listedAt(scene, job.address);
  if (!profile?.before) return;
  const plannedAs = finderAmong(draft.scene.users(draft));
  const edited = withChanges(profile.before, draft.edits);

  for (const instance of scene.users(profile).filter(isRunning)) {
    const planned = plannedAs(instance);
    if (planned && isRunning(planned)) continue;
    const layers = [...profilesOf(instance, instance.before), instance];
    const before = expand(layers.map((layer) => layer.before));
    const after = expand(layers.map((layer) => (layer === profile ? edited : layer.before)));
    if (worstOf(effectsOf(instance, before, after)) === "none") continue;
    throw changedSincePlan(instance, planned ? "has been started" : `has come to use the ${titleOf(draft)}`);
  }
}
