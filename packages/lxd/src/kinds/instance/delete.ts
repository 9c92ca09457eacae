import { LxdcdkError } from "@lxdcdk/core/manifest";
import type { Operation } from "../../client/index.js";
import { expandedFieldsOf, rootDiskOf, volumeNameOf } from "../../model/devices.js";
import { isOn, pathOf, textAt } from "../../model/fields.js";
import type { Live } from "../../model/live.js";
import { type Job, recently, type Steps } from "../../provider/job.js";
import { runningTasks } from "../../provider/operations.js";
import { type Diagnostic, type Proposals, refuse } from "../../provider/proposal.js";
import { changedSincePlan } from "../../provider/recheck.js";
import { contentsOf, isRunning, isWiped, type Resource, relocationOf, titleOf } from "../../provider/resource.js";
import { deleteSteps } from "../../provider/rest.js";
import { snapshotsOf } from "../../provider/snapshots.js";
import { awaitIdle, stopOrKill } from "./power.js";
import { expandOver, initialEditsOf, isUp, lastStart, PROTECTION, profilesOf, willRun } from "./state.js";

// What is checked before an instance's root disk is wiped, by a delete or a rebuild.

const PROTECTED: Diagnostic = {
  field: PROTECTION,
  message: "The instance is protected, and this plan would wipe it.",
  mend: "Lift the protection in a deploy of its own.",
};

export function* refuseProtected(resource: Resource): Proposals {
  if (isWiped(resource) && isOn(expandOver(resource, resource.before, "before").config.get(PROTECTION)))
    yield refuse(PROTECTED);
}

/** Incus deletes the volume of a `dependent` disk with its instance, whoever owns that volume. */
export function* refuseLostVolumes(resource: Resource): Proposals {
  const { graph, action, live, before } = resource;
  if (!live || !(action === "delete" || (action === "replace" && !canRebuildInPlace(resource)))) return;
  for (const [name, device] of expandOver(resource, before, "before").devices) {
    if (!isOn(device.get("dependent"))) continue;
    const [pool, source] = [textAt(device, "pool"), volumeNameOf(device)];
    const volume = [resource, ...profilesOf(resource, before)]
      .flatMap((layer) => graph.links(layer, "before"))
      .find(
        ({ reference }) => reference.kind === "volume" && reference.pool === pool && reference.name === source,
      )?.target;
    if (!volume || volume.action === "delete") continue;
    yield refuse({
      field: `devices.${name}.dependent`,
      message: `The server would delete the ${titleOf(volume)} with this instance.`,
      mend: "Unset `dependent` in a deploy of its own first.",
    });
  }
}

/** Whether an instance gets its new root disk without being deleted. */
export function canRebuildInPlace(resource: Resource): boolean {
  const rootPool = (when: "before" | "after"): unknown =>
    rootDiskOf(expandOver(resource, resource[when], when))?.device.get("pool");
  return (
    resource.desired?.manifest.options?.image !== undefined &&
    resource.graph.server.extensions.has("instances_rebuild") &&
    !relocationOf(resource) &&
    !resource.keepsOld &&
    // The server's file helper keeps serving the old root disk after a rebuild, until a start or a stop ends it.
    (isRunning(resource) || willRun(resource) || !contentsOf(resource).some(isPath)) &&
    !resource.live?.body.ephemeral &&
    // A rebuild that the daemon did not finish leaves no root disk, and the server can then only delete the instance.
    !(resource.live?.marker?.unfinished && !isRunning(resource)) &&
    !resource.edits.some(({ id }) => resource.kind.schema.isFixed(id)) &&
    initialEditsOf(resource).length === 0 &&
    rootPool("before") === rootPool("after")
  );
}

const PATH_KINDS = ["guest-file", "guest-directory", "volume-file"];
export const isPath = ({ kind }: Resource): boolean => PATH_KINDS.includes(kind.name);

export function deleteInstance(): Steps {
  const prepare = async (job: Job, live: Live): Promise<void> => {
    await confirmWipe(job, live);
    if (isUp(live)) await stopOrKill(job);
  };
  // No marker records the stop before a delete, so a killed deploy may have left one under way.
  return [(job) => awaitIdle(job, recentTasks(job)), ...deleteSteps(prepare)];
}

function recentTasks(job: Job): Promise<Operation[]> {
  const { project } = job.address;
  return recently(job, `operations in ${project}`, () => runningTasks(job.client, project));
}

/** Checks protection, dependent disks and snapshots again before a wipe, since the server's rebuild does not. */
export async function confirmWipe({ resource, client, remotes }: Job, live: Live): Promise<void> {
  if (isOn(live.body.expanded_config?.[PROTECTION])) throw new LxdcdkError(PROTECTED);
  const imageOf = ({ body }: Live): unknown => body.config?.["volatile.base_image"];
  if (resource.live && imageOf(resource.live) !== imageOf(live) && lastStart(resource.live) !== lastStart(live)) {
    throw changedSincePlan(resource, "has been rebuilt and started");
  }
  const planned = resource.live && expandedFieldsOf(resource.live.body);
  for (const [id, value] of expandedFieldsOf(live.body)) {
    const isDependent = pathOf(id)[2] === "dependent" && isOn(value) && !isOn(planned?.get(id));
    if (isDependent) throw changedSincePlan(resource, "would take a volume with it: it has got a dependent disk");
  }
  if (resource.action !== "replace" || resource.keepsOld) return;
  const snapshots = await snapshotsOf(resource.kind, live.address).run(client, remotes);
  if (snapshots.length > 0) throw changedSincePlan(resource, "has got a snapshot");
}
