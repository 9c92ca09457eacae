import { allOf, ConnectionError, unlessCode } from "../../client/index.js";
import { keyOf, sameAddress } from "../../model/address.js";
import { devicesOf, volumeNameOf } from "../../model/devices.js";
import {
  configField,
  deviceField,
  type Fields,
  type FieldWrite,
  isOn,
  labelOf,
  NO_FIELDS,
  partsOf,
  textAt,
} from "../../model/fields.js";
import { clearIntent, type Job, recordIntent, runSteps, type Step, type Steps } from "../../provider/job.js";
import { awaitDeletes, type Proposals, refuse } from "../../provider/proposal.js";
import { allUsersOf, type Resource, relocationOf, runningUsersOf, titleOf, titlesOf } from "../../provider/resource.js";
import { hasAgent } from "../instance/agent.js";
import { awaitHealthy } from "../instance/health.js";
import { locationOf, volumesOf } from "../instance/layout.js";
import { mounting, start, stop } from "../instance/power.js";
import { expandOver, isUp, willRun } from "../instance/state.js";
import { refuseEphemeral } from "../instance/update.js";
import { resizesOffline } from "./size.js";

// The server makes some changes only to a volume that no running instance mounts. For a rename, a move or a replacement,
// the volume is also detached: most servers fail to rewrite a profile, and Incus 6.0 stalls on an instance.

/** What the change does that needs the volume unmounted, as in "The server cannot … a volume". */
function needsOf(volume: Resource): { field?: string; verb: string }[] {
  if (volume.action === "replace") return [{ verb: "replace" }];
  const keys = ["security.shifted", "security.unmapped", ...(resizesOffline(volume) ? ["size"] : [])];
  const edited = volume.edits.map(({ id }) => labelOf(id)).filter((key) => keys.includes(key));
  const verb = relocationOf(volume);
  return [
    ...edited.map((field) => ({ field, verb: `change ${field} of` })),
    ...(verb ? [{ field: movedPartOf(volume), verb }] : []),
    ...(volume.restoration ? [{ verb: "restore" }] : []),
  ];
}

function movedPartOf({ live, address }: Resource): "project" | "target" | "pool" | "name" {
  if (live?.address.project !== address.project) return "project";
  if (live?.address.member !== address.member) return "target";
  return live?.address.pool === address.pool ? "name" : "pool";
}

/** Whether the volume goes where its users cannot reach it until they have moved too. */
const leavesUsers = (volume: Resource): boolean =>
  relocationOf(volume) !== undefined && ["project", "target"].includes(movedPartOf(volume));

export function* planUnmount(volume: Resource): Proposals {
  if (volume.action === "create") return;
  // A block volume stays shared for as long as two instances have it, even stopped ones.
  if (volume.edits.some(({ id }) => id === configField("security.shared"))) yield* awaitDeletes(allUsersOf(volume));
  const needs = needsOf(volume);
  if (needs.length === 0) return;
  if (volume.action !== "replace" && relocationOf(volume)) yield* refuseFixedUsers(volume);
  yield* awaitDeletes(runningUsersOf(volume));

  // An instance that gives up a replaced volume does so first.
  const running = runningUsersOf(volume).filter(
    (user) => user.action !== "delete" && (volume.action !== "replace" || volumesOf(user, "after").includes(volume)),
  );
  const others = running.filter((instance) => !canBePaused(instance));
  for (const { field, verb } of others.length > 0 ? needs : []) {
    const message = `The server cannot ${verb} a volume that is attached to the running ${titlesOf(others)}.`;
    yield refuse({ field, message, mend: "Stop it first, or deploy its stack too if that is one of the app's." });
  }
  if (running.length > 0 && others.length === 0) yield* planPause(volume, running);
}

function* planPause(volume: Resource, instances: readonly Resource[]): Proposals {
  const until = instances.some(hasAgent) ? ", until its agent answers again" : "";
  const note = `The ${titlesOf(instances)} ${instances.length > 1 ? "are stopped together" : "is stopped"} meanwhile${until}.`;
  yield { impact: "restart", rolling: true, note };
  for (const instance of instances) {
    const { devices } = expandOver(instance, instance.before, "before");
    const mounts = [...devices].filter(([, device]) => volumeNameOf(device) === volume.address.name);
    yield { reach: { instance, impact: "restart", fields: mounts.map(([name]) => `devices.${name}`) } };
    // A service must not start before all its data is back, or before it is where its volume is.
    if (!volume.restoration && !leavesUsers(volume)) continue;
    const own = `It is stopped for the change to the ${titleOf(volume)}.`;
    yield { for: instance, isStoppedEarlier: true, action: "restart", rolling: true, note: own };
  }
}

function canBePaused({ desired, selected, live }: Resource): boolean {
  return !!desired && selected && !desired.adopts && !live?.body.ephemeral && !live?.marker?.unfinished?.movingTo;
}

/** The names of a user's devices that mount the volume where it is now. */
function devicesMounting({ live }: Resource, fields: Fields | undefined): string[] {
  const { pool, name } = live?.address ?? {};
  const devices = [...devicesOf(fields ?? NO_FIELDS)];
  return devices.flatMap(([id, disk]) => (textAt(disk, "pool") === pool && volumeNameOf(disk) === name ? id : []));
}

/** Whether the app declares each device by which a user has the volume, so that the next deploy attaches it if this one is killed. */
export function isDetachable(volume: Resource, user: Resource): boolean {
  const { desired, selected, live } = user;
  const devices = devicesMounting(volume, live?.fields);
  const isOwn = (device: string): boolean =>
    live?.marker?.declared[deviceField(device, "source")] !== undefined &&
    !desired?.ignores(deviceField(device, "source")) &&
    !isOn(live.fields.get(deviceField(device, "dependent")));
  // A profile that stays behind in another project is deleted last.
  return selected && !desired?.adopts && (!!desired || !user.kind.power) && devices.length > 0 && devices.every(isOwn);
}

/** The server can rewrite a stopped instance's own device for a new name or pool, and nothing more. */
function* refuseFixedUsers(volume: Resource): Proposals {
  const { graph } = volume;
  const [field, verb] = [movedPartOf(volume), relocationOf(volume)];
  for (const user of graph.users(volume)) {
    const devices = devicesMounting(volume, user.live?.fields);
    if (devices.length === 0 || user.action === "delete" || isDetachable(volume, user)) continue;
    const inherits = ({ action, before }: Resource): boolean =>
      action !== "delete" && devices.some((device) => !partsOf(before).has(`devices.${device}`));
    const instances = user.kind.power ? [] : graph.users(user).filter(inherits);
    if (instances.length === 0 && !leavesUsers(volume)) continue;
    yield refuse({
      field,
      message: `The server cannot ${verb} a volume that the ${titleOf(user)} ${instances.length > 0 ? `gives to ${titlesOf(instances)}` : "has"}, and this deploy cannot detach it there.`,
      mend: "Take it off first, or deploy that stack too if it is one of the app's.",
    });
  }
}

/** Runs a volume's steps with the instances that mount it stopped, and with it detached if they take it elsewhere. */
export function whileUnmounted(volume: Resource, steps: Steps): Steps {
  const instances = volume.reaches.map(({ instance }) => instance);
  const detaches = volume.action === "replace" || relocationOf(volume) !== undefined;
  const users = detaches ? volume.graph.users(volume).filter((user) => isDetachable(volume, user)) : [];
  if (instances.length === 0 && users.length === 0) return steps;

  const run: Step = async (job) => {
    const [paused, detached] = [[] as Resource[], new Map<Resource, FieldWrite[]>()];
    const resume = async (which: readonly Resource[]): Promise<void> => {
      for (const [user, writes] of detached) await attach(job, user, writes);
      await allOf(
        which.filter(willRun).map((it) => runSteps(job.on(it), [mounting(it, start), awaitHealthy, clearIntent])),
      );
    };
    await job.confirm();
    try {
      await allOf(instances.map(async (instance) => (await pause(job.on(instance))) && paused.push(instance)));
      for (const user of users) detached.set(user, await detach(job, user));
      await runSteps(job, steps);
    } catch (error) {
      // Without a reply the server may still be at work, and a restore that failed may have left half the data.
      const isUsable = !(
        error instanceof ConnectionError ||
        volume.restoration ||
        (hasMoved(job) && leavesUsers(volume))
      );
      if (isUsable) await resume(paused).catch(() => undefined);
      throw error;
    }
    await resume(paused.filter(({ isStoppedEarlier }) => !isStoppedEarlier));
  };
  const keys = [...instances, ...users].map(({ address }) => `unmount from ${keyOf(address)}`);
  return [(job) => job.client.locks.hold(keys, () => run(job))];
}

const hasMoved = ({ address, resource }: Job): boolean => !sameAddress(address, (resource.live ?? resource).address);

/** Stops the job's instance, and tells whether it was running. */
async function pause(job: Job): Promise<boolean> {
  const live = await job.confirm();
  if (!live || !isUp(live)) return false;
  refuseEphemeral(job.resource, live);
  await runSteps(job, [willRun(job.resource) && recordIntent({ boot: "again" }), stop]);
  return true;
}

/** Removes the devices that mount the volume, and returns the writes that would put them back. */
async function detach(job: Job, user: Resource): Promise<FieldWrite[]> {
  let removed: FieldWrite[] = [];
  await job.modify(({ fields, marker }) => {
    removed = devicesMounting(job.resource, fields).flatMap((device) =>
      [...(devicesOf(fields).get(device) ?? [])].map(([key, after]) => ({ id: deviceField(device, key), after })),
    );
    return { writes: removed.map(({ id }) => ({ id })), marker };
  }, user);
  return removed;
}

/** A user that cannot reach the volume where it is now gets its devices from its own change. */
async function attach(job: Job, user: Resource, removed: readonly FieldWrite[]): Promise<void> {
  const { resource: volume, address } = job;
  const isInSight = volume.graph.find({ ...address, project: user.live?.address.project }) === volume;
  const isOnMember = !user.kind.power || address.member === undefined || locationOf(user) === address.member;
  if (hasMoved(job) && !(isInSight && isOnMember)) return;
  // The plan has already worked out the devices with the new name and pool.
  const writes = hasMoved(job)
    ? removed.map(({ id, after }) => ({ id, after: user.before?.get(id) ?? after }))
    : removed;
  const attaching = job.modify(({ marker }) => ({ writes, marker }), user);
  // The server saves a profile even though its instances, which have yet to move, reject it.
  await (leavesUsers(volume) ? unlessCode(attaching, "profile-partly-applied") : attaching);
}
