import { sameAddress } from "../../model/address.js";
import { expand, expandedFieldsOf, rootDiskOf } from "../../model/devices.js";
import { configKeyOf, isServerKey, NO_FIELDS, textAt } from "../../model/fields.js";
import type { Marker } from "../../model/marker.js";
import { type Job, type Step, type Steps, withProgress } from "../../provider/job.js";
import { type Proposals, requireExtension } from "../../provider/proposal.js";
import { type Resource, relocationOf } from "../../provider/resource.js";
import { postNewName } from "../../provider/rest.js";
import { toRootDisk } from "./keep.js";
import { moveToMember } from "./placement.js";
import { expandOver, isInitialField, profilesOf } from "./state.js";

// Taking a stopped instance to another name, project, cluster member or pool.

/** The pool of an instance's root disk once the plan is applied. */
export function rootPoolOf(instance: Resource): string | undefined {
  return textAt(rootDiskOf(expandOver(instance, instance.after, "after"))?.device, "pool");
}

/** The pool that an existing instance's root disk is to move to, if any. */
function newPoolOf(instance: Resource): string | undefined {
  const { live, before } = instance;
  const keepsDevices = ({ action = "update", edits, pinned }: Resource): boolean =>
    action === "update" && !pinned && edits.every(({ id }) => configKeyOf(id) !== undefined);
  if (keepsDevices(instance) && profilesOf(instance, before).every(keepsDevices)) return undefined;
  // The server's own merge also knows the profiles of the project that it leaves. A plan without a server has none.
  const now = live?.body.expanded_devices
    ? expand([expandedFieldsOf(live.body)])
    : expandOver(instance, before, "before");
  const [old, pool] = [textAt(rootDiskOf(now)?.device, "pool"), rootPoolOf(instance)];
  return old !== undefined && pool !== old ? pool : undefined;
}

export function* planMove(resource: Resource): Proposals {
  if (resource.action === "replace" || resource.restoration?.kept) return;
  if (relocationOf(resource) === "move")
    yield* requireExtension(resource, "instance_project_move", "project", "A move");
  const pool = newPoolOf(resource);
  if (pool === undefined) return;
  yield* requireExtension(resource, "instance_pool_move", "rootDisk", "A move to another pool");
  yield { action: "move", note: `Its root disk is copied to pool "${pool}", with its snapshots.` };
}

/** Whether the server is asked to make a copy of the instance, and to delete the original. */
export function isMoved(instance: Resource): boolean {
  return relocationOf(instance) === "move" || isMovedToMember(instance) || newPoolOf(instance) !== undefined;
}

const isMovedToMember = ({ edits }: Resource): boolean => edits.some(({ id }) => id === "target");

/** LXD 5.0 ignores a project that comes with a pool, so each part of a move is a request of its own. */
export function relocationSteps(instance: Resource): Steps {
  const [relocation, pool] = [relocationOf(instance), newPoolOf(instance)];
  const moveToPool: Step = async (job) => {
    job.progress(`moving to pool ${pool}`);
    const request = { name: job.address.name, migration: true, pool };
    await job.client.write("POST", job.api.url(job.address), request, withProgress(job));
    job.useNewAddress();
  };
  return [
    relocation === "rename" && renameUnlessDone,
    relocation === "move" && moveToProject,
    isMovedToMember(instance) && moveToMember,
    pool !== undefined && moveToPool,
  ];
}

/** The server finishes a rename whose deploy was killed, and may have done so since the plan was made. */
async function renameUnlessDone(job: Job): Promise<void> {
  if (!sameAddress(job.address, job.resource.address)) await postNewName(job);
  job.useNewAddress();
}

/** The other project has other profiles, volumes and networks, so the instance goes there with its root disk alone. */
async function moveToProject(job: Job): Promise<void> {
  const { name, project } = job.resource.address;
  await job.modify((live) => {
    const writes = toRootDisk(live);
    // What is copied from the profiles counts as declared, so that the next deploy removes it.
    const added = writes.flatMap(({ id, after }) => (after === undefined || live.fields.has(id) ? [] : [[id, ""]]));
    const { marker } = live;
    return { writes, marker: marker && { ...marker, declared: { ...Object.fromEntries(added), ...marker.declared } } };
  });
  job.progress(`moving to project ${project}`);
  await job.client.write("POST", job.api.url(job.address), { name, project, migration: true }, withProgress(job));
  job.useNewAddress();
}

/** A move changes profiles and devices that the plan has no edits for, so the instance gets all its planned fields. */
export async function commitMoved(
  job: Job,
  additions: (current: Marker | undefined) => Partial<Marker>,
): Promise<void> {
  const { after = NO_FIELDS, marker: planned, edits } = job.resource;
  await job.modify(({ fields, marker, address }) => {
    const isEdited = (id: string): boolean => edits.some((edit) => edit.id === id && !edit.virtual);
    const ids = [...new Set([...fields.keys(), ...after.keys()])];
    return {
      writes: ids
        .filter((id) => (isEdited(id) || !isServerKey(id)) && !isInitialField(id, after))
        .map((id) => ({ id, after: after.get(id) })),
      marker: planned && { ...planned, at: address, ...additions(marker) },
    };
  });
}
