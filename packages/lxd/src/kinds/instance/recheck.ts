import { apiPath } from "../../client/index.js";
import { type Body, type Fields, flatten, withChanges } from "../../model/fields.js";
import { isWorse, worstOf } from "../../model/impact.js";
import type { Live } from "../../model/live.js";
import { type Draft, type Edit, isNew, isRunning } from "../draft.js";
import type { Job } from "../job.js";
import { changedSincePlan } from "../recheck.js";
import { type Effect, effectsOf } from "./effects.js";
import { expand, partOf } from "./expanded.js";
import { isUp, willRun } from "./status.js";

/** An update is rated by whether the instance runs, whether it is ephemeral, and what its profiles give it. */
export async function recheckInstance(job: Job, live: Live): Promise<void> {
  const { draft } = job;
  if (!draft.declared || isNew(draft) || !isUp(live)) return;
  if (isStoppedByUpdate(draft)) {
    if (live.body.ephemeral) throw changedSincePlan(draft, "would be deleted by a stop: it has become ephemeral");
    return;
  }
  const isRelocated = draft.action === "rename" || draft.action === "move";
  if (isRelocated && !isRunning(draft)) throw changedSincePlan(draft, "has been started");

  const edits = draft.edits.filter(({ virtual }) => !virtual);
  if (edits.length === 0 || draft.impact === "restart") return;
  for (const { id, impact } of await effectsNow(job, live, edits)) {
    const causes = edits.filter((edit) => partOf(edit.id) === partOf(id) || edit.id === "profiles");
    if (!isWorse(impact, worstOf(causes))) continue;
    throw changedSincePlan(draft, isRunning(draft) ? `has got another value for ${partOf(id)}` : "has been started");
  }
}

/** An ephemeral instance is restarted in one request, with no stop. */
export function isStoppedByUpdate(draft: Draft): boolean {
  return isRunning(draft) && (!willRun(draft) || (draft.impact === "restart" && !draft.live?.body.ephemeral));
}

/** The instance's config and devices, with those of its profiles, as the server merges them. */
export function expandedFieldsOf({ body }: Live): Fields {
  return flatten({ config: body.expanded_config, devices: body.expanded_devices } as Body);
}

async function effectsNow(job: Job, live: Live, edits: readonly Edit[]): Promise<Effect[]> {
  const changes = await Promise.all(
    edits.map(async ({ id, after }) => ({ id, after: after === undefined ? after : await job.resolve(after) })),
  );
  const own = withChanges(live.fields, changes);
  const merged = expandedFieldsOf(live);
  // What a profile has under one of the instance's own keys counts only when that key goes.
  const uncovers = changes.some(({ id, after }) => id === "profiles" || after === undefined || after === "");
  const below = uncovers ? await readProfiles(job, own) : [merged];
  return effectsOf(job.draft, expand([merged]), expand([...below, own]));
}

function readProfiles({ client, address: { project } }: Job, own: Fields): Promise<Fields[]> {
  const names = (own.get("profiles") ?? []) as readonly string[];
  return Promise.all(
    names.map(async (name) => flatten(await client.get<Body>(apiPath(["profiles", name], { project })))),
  );
}
