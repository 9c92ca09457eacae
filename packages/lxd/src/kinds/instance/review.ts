import { apiPath } from "../../client/index.js";
import type { Body } from "../../model/body.js";
import { type Expanded, expand, expandedFieldsOf, rootDiskOf } from "../../model/devices.js";
import { type Fields, flatten, isOn, labelOf, NO_FIELDS, partOf, shrinks, withWrites } from "../../model/fields.js";
import { isWorse, type Rating, worstOf } from "../../model/impact.js";
import type { Live } from "../../model/live.js";
import type { Job } from "../../provider/job.js";
import { type Diagnostic, notice, type Proposals, type Rule, refuse } from "../../provider/proposal.js";
import { changedSincePlan } from "../../provider/recheck.js";
import {
  constructPathOf,
  type DesiredResource,
  type Edit,
  isNew,
  isRunning,
  optionEdit,
  type Resource,
  relocationOf,
  titleOf,
} from "../../provider/resource.js";
import { snapshotsOf } from "../../provider/snapshots.js";
import { hasAgent } from "./agent.js";
import { cloudInitDemand } from "./cloud-init.js";
import { type Effect, effectsOf, rerunsCloudInit, waitingParts } from "./impacts.js";
import { planMove } from "./move.js";
import { isSeededOnce } from "./seed.js";
import {
  awaitedBy,
  expandOver,
  initialEditsOf,
  isUnused,
  isUp,
  isVirtualMachine,
  PROTECTION,
  willRun,
} from "./state.js";
import { isStoppedByUpdate, refuseEphemeral } from "./update.js";

// The rules for an instance that exists and stays, or is rebuilt.

type Existing = DesiredResource & { readonly live: Live };

export const EXISTING_INSTANCE_RULES = [
  rateEdits,
  followImage,
  followRunning,
  planMove,
  planDowntime,
  withholdInitialEdits,
].map(
  (rule): Rule<DesiredResource> =>
    (resource) =>
      resource.live && resource.action !== "create" ? rule(resource as Existing) : [],
);

function staysUp(resource: Existing): boolean {
  return isUp(resource.live) && willRun(resource);
}

/** The planned fields without the edits to `initial.*` keys, which only a rebuild can carry out. */
function withoutInitialEdits(resource: Resource): Fields {
  const undone = initialEditsOf(resource).map(({ id, before }) => ({ id, after: before }));
  return withWrites(resource.after ?? NO_FIELDS, undone);
}

/** Rates each edit by what it does to the merged configuration. */
function* rateEdits(resource: Existing): Proposals {
  yield { pendingRestart: staysUp(resource) ? awaitedBy(resource).map(({ part }) => part) : null };
  const initial = initialEditsOf(resource);
  const edits = resource.edits.filter((edit) => !initial.includes(edit));
  if (edits.length === 0) return;
  const before = expandOver(resource, resource.before, "after");
  const after = expandOver(resource, withoutInitialEdits(resource), "after");
  const refusal =
    resource.action !== "replace" &&
    !resource.restoration?.kept &&
    rootDiskRefusal(resource, before, after, "may move");
  if (refusal) yield { refusal };
  if (isOn(before.config.get(PROTECTION)) && !isOn(after.config.get(PROTECTION))) yield { liftsProtection: true };
  const effects = staysUp(resource) ? effectsOf(resource, before, after) : [];
  const rated = edits.map((edit) => (edit.virtual ? edit : { ...edit, ...ratingOf(edit, edits, effects) }));
  yield { edits: [...rated, ...initial], leavesPending: waitingParts(effects) };
}

function ratingOf({ id }: Edit, edits: readonly Edit[], effects: readonly Effect[]): Rating {
  const isEdited = (effect: Effect): boolean => edits.some((edit) => partOf(edit.id) === partOf(effect.id));
  if (id === "profiles") {
    const brought = effects.filter((effect) => !isEdited(effect));
    const parts = [...new Set(brought.map((effect) => partOf(effect.id)))];
    return { impact: worstOf(brought), note: parts.length > 0 ? `changes ${parts.join(", ")}` : undefined };
  }
  const own = effects.find((effect) => effect.id === id);
  let rating: Rating = { impact: own?.impact ?? "none", note: own?.note };
  // An instance's own device replaces the whole of a profile's, so keys can change that no edit names. The first edit
  // shows those.
  if (edits.find((edit) => partOf(edit.id) === partOf(id))?.id !== id) return rating;
  for (const effect of effects.filter((each) => partOf(each.id) === partOf(id))) {
    if (edits.some((edit) => edit.id === effect.id) || !isWorse(effect.impact, rating.impact)) continue;
    rating = { impact: effect.impact, note: `also changes ${labelOf(effect.id)}` };
  }
  return rating;
}

function* followImage({ graph, address, live, desired, edits, action }: Existing): Proposals {
  const [before, after] = [live.marker?.image, desired.manifest.options?.image];
  if (!desired.adopts && !desired.ignores("image") && before !== after) {
    return yield { action: "replace", edits: [optionEdit("image", before, after, "data-loss"), ...edits] };
  }
  if (after === undefined || action === "replace") return;
  const image = graph.find({ kind: "image", project: address.project, name: after });
  const [current, base] = [image?.live?.body.fingerprint, live.body.config?.["volatile.base_image"]];
  const follows = desired.manifest.options?.followsImage && !desired.adopts && !desired.ignores("image");
  if (follows && image && (isNew(image) || (current !== undefined && current !== base))) {
    const fingerprint = { $token: "attribute", path: constructPathOf(image) ?? "", attribute: "fingerprint" } as const;
    const edit = optionEdit("image", base, isNew(image) ? fingerprint : current, "data-loss");
    return yield { action: "replace", edits: [edit, ...edits] };
  }
  if (current === undefined || base === undefined || current === base) return;
  const message = `"${after}" now names another image than the one this instance was made from.`;
  yield notice({ field: "image", message, mend: "Nothing changes unless you rebuild it with --replace." });
}

function* followRunning(resource: Existing): Proposals {
  const { live, desired, edits } = resource;
  const wanted = desired.manifest.options?.running;
  const before = live.body.status === "Frozen" && wanted === true ? "frozen" : isUp(live);
  const after = willRun(resource);
  if (before === after) return;
  const cause = live.marker?.running === wanted && !live.marker?.unfinished ? "drift" : "code";
  yield { edits: [...edits, { ...optionEdit("running", before, after, after ? "none" : "interrupt"), cause }] };
}

/** Works out whether the instance has to be restarted or rebuilt. */
function* planDowntime(resource: Existing): Proposals {
  const { live, desired, action, edits, pendingRestart } = resource;
  const demand = desired.adopts || resource.restoration ? undefined : cloudInitDemand(resource);
  const cloudInit = demand && !isSeededOnce(resource) ? demand : undefined;
  if (demand && !cloudInit && action !== "replace") {
    const message = "Its image seeds cloud-init only at creation, so a restart would not bring in the new data.";
    yield notice({ message, mend: 'Rebuild it with --replace, and use onChange: "rebuild" for later edits.' });
  }
  const needsStop = action === "rename" || action === "move" || worstOf(edits) === "restart";
  const isRebuilt = action === "replace" || cloudInit?.onChange === "rebuild";
  const isDeletedByStop = isUp(live) && live.body.ephemeral && (needsStop || !willRun(resource));
  if (live.marker?.unfinished?.boot === "again" && willRun(resource)) yield { rolling: true };
  if (isRebuilt || isDeletedByStop) {
    if (cloudInit?.onChange === "rebuild") yield { note: cloudInit.reason };
    if (!isRebuilt) yield { note: "It is ephemeral, so stopping it deletes it. It is made again." };
    if (isUp(live)) yield { rolling: true };
    return yield* planRebuild(resource);
  }
  const mayRestart = desired.mayRestart || desired.manifest.options?.allowRestart;
  if (staysUp(resource) && (needsStop || cloudInit || (mayRestart && pendingRestart.length > 0))) {
    const note = needsStop ? undefined : (cloudInit?.reason ?? `Brings ${pendingRestart.join(", ")} into force.`);
    yield* restart(resource, note);
  }
  if (action === "rename" && rerunsCloudInit(resource, expandOver(resource, resource.after, "after"))) {
    yield { note: "Under a new name, cloud-init runs its first-boot steps again." };
  }
}

/** Snapshots cannot outlive their instance, so a rebuild keeps one that has any. A stop deletes an ephemeral one. */
function* planRebuild({ kind, graph, live, desired }: Existing): Proposals {
  const hasSnapshots = Boolean(graph.query(snapshotsOf(kind, live.address))?.length);
  const keeps = (hasSnapshots || (desired.takesSnapshots && !isUnused(live))) && !live.body.ephemeral;
  const fate = keeps
    ? "It gets a new root disk. The old instance is kept, with its snapshots."
    : "The root disk is wiped.";
  yield {
    action: "replace",
    note: `${fate} MAC addresses, fixed addresses and attached volumes ${keeps ? "go to the new one" : "are kept"}.`,
  };
  if (keeps) yield { keepsOld: true };
  else if (hasSnapshots) {
    const message = "The instance is ephemeral, so it cannot be kept, and its snapshots cannot outlive a rebuild.";
    yield refuse({ field: "image", message, mend: "Delete the snapshots first." });
  }
}

function* restart(resource: Resource, note?: string): Proposals {
  yield { action: "restart", impact: "restart", hasWork: true, rolling: true, note };
  if (hasAgent(resource)) yield { note: "It counts as restarted once its agent answers again." };
}

/** For `lxdcdk restart`. An instance that the command does not name is here only to have its boot finished. */
export function* restartAsItIs(resource: DesiredResource): Proposals {
  const { boot, movingTo } = resource.marker.unfinished ?? {};
  if (movingTo || relocationOf(resource))
    return yield refuse({ message: `The ${titleOf(resource)} has not been renamed yet.`, mend: "Deploy that first." });
  if (resource.desired.mayRestart && isRunning(resource)) yield* restart(resource);
  else if (boot)
    yield { hasWork: true, rolling: boot === "again", note: "An earlier deploy left its boot unfinished." };
  else if (resource.desired.mayRestart) yield notice({ message: `The ${titleOf(resource)} is stopped, and stays so.` });
}

function* withholdInitialEdits(resource: Existing): Proposals {
  const initial = initialEditsOf(resource);
  if (initial.length === 0 || resource.action === "replace") return;
  yield { edits: resource.edits.filter((edit) => !initial.includes(edit)), after: withoutInitialEdits(resource) };
  for (const { id, before, cause } of initial) {
    if (before === undefined && (cause === "drift" || resource.desired.adopts)) continue;
    const message = "This can be set only when the root disk is made, and a new one would be empty.";
    yield refuse({ field: labelOf(id), message, mend: "Keep the value that it has, or make it again with --replace." });
  }
}

/** Why the server would refuse this change to an existing instance's root disk, if it would. */
export function rootDiskRefusal(
  instance: Resource,
  before: Expanded,
  after: Expanded,
  mayMove?: "may move",
): Diagnostic | undefined {
  const [old, root] = [rootDiskOf(before), rootDiskOf(after)];
  if (!old) return undefined;
  const subject = `Instance "${instance.address.name}"`;
  if (!root) return { field: `devices.${old.name}`, message: `${subject} would be left without a root disk.` };
  const [oldPool, pool] = [old.device.get("pool"), root.device.get("pool")];
  if (oldPool !== pool && !mayMove) {
    return {
      field: `devices.${root.name}.pool`,
      message: `${subject} has its root disk on pool "${oldPool}", and the server cannot change that to "${pool}" in place.`,
      mend: "Keep the pool, or deploy the instance with the profile, which moves it.",
    };
  }
  if (isVirtualMachine(instance) && shrinks({ before: old.device.get("size"), after: root.device.get("size") })) {
    return {
      field: `devices.${root.name}.size`,
      message: `${subject} is a virtual machine, whose disk cannot shrink.`,
    };
  }
  return undefined;
}

/** An update is rated by whether the instance runs, whether it is ephemeral, and what its profiles give it. */
export async function recheckInstance(job: Job, live: Live): Promise<void> {
  const { resource } = job;
  if (!resource.desired || isNew(resource) || !isUp(live)) return;
  if (isStoppedByUpdate(resource)) return refuseEphemeral(resource, live);
  const isRelocated = resource.action === "rename" || resource.action === "move";
  if (isRelocated && !isRunning(resource)) throw changedSincePlan(resource, "has been started");

  const edits = resource.edits.filter(({ virtual }) => !virtual);
  if (edits.length === 0 || resource.impact === "restart") return;
  for (const { id, impact } of await effectsNow(job, live, edits)) {
    const causes = edits.filter((edit) => partOf(edit.id) === partOf(id) || edit.id === "profiles");
    if (!isWorse(impact, worstOf(causes))) continue;
    throw changedSincePlan(
      resource,
      isRunning(resource) ? `has got another value for ${partOf(id)}` : "has been started",
    );
  }
}

async function effectsNow(job: Job, live: Live, edits: readonly Edit[]): Promise<Effect[]> {
  const writes = await Promise.all(
    edits.map(async ({ id, after }) => ({ id, after: after === undefined ? after : await job.resolve(after) })),
  );
  const own = withWrites(live.fields, writes);
  const merged = expandedFieldsOf(live.body);
  // What a profile has under one of the instance's own keys counts only when that key goes.
  const uncovers = writes.some(({ id, after }) => id === "profiles" || after === undefined || after === "");
  const below = uncovers ? await readProfiles(job, own) : [merged];
  return effectsOf(job.resource, expand([merged]), expand([...below, own]));
}

function readProfiles({ client, address: { project } }: Job, own: Fields): Promise<Fields[]> {
  const names = (own.get("profiles") ?? []) as readonly string[];
  return Promise.all(
    names.map(async (name) => flatten(await client.get<Body>(apiPath(["profiles", name], { project })))),
  );
}
