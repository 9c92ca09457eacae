import { LxdcdkError } from "@lxdcdk/core/manifest";
import { poll, ServerError, unlessMissing } from "../../client/index.js";
import { sameAddress } from "../../model/address.js";
import type { Body } from "../../model/body.js";
import { flatten, idsIn, sameValue } from "../../model/fields.js";
import type { Live } from "../../model/live.js";
import { baselineOf, MARKER_KEY, markersAgree, ownMarker, sameOwner } from "../../model/marker.js";
import { type Job, runSteps, type Step, type Steps } from "../job.js";
import type { Kind } from "../kind.js";
import type { DesiredResource } from "../resource.js";
import { postToCollection } from "../rest.js";
import { type ClusterBody, definedOn, keysOf, listMembers, writeMemberKeys } from "./members.js";

// Creating a pool or network, which the server first records as `Pending`.

/** A standalone server does not tell whether it is still working on a pending pool or network, so it gets this long. */
const CREATION_SECONDS = 5;

/**
 * Creates a pool or network of which a standalone server has a `Pending` record. Incus leaves one when the client
 * disconnects during the creation, and cannot complete it, so the record is deleted first.
 */
export function createOverPending(create: Steps): Step {
  return async (job) => {
    const { resource } = job;
    // A creation that is still running undoes itself by name, and would take a new one with it.
    job.progress("waiting for an earlier attempt to end");
    const left = await poll(
      CREATION_SECONDS,
      () => job.read(),
      (live) => !live?.gone,
    );
    if (!left) return runSteps(job, create);
    if (!left.gone && sameAddress(left.address, resource.address) && markersAgree(left.marker, resource.marker)) {
      return job.clearIntent();
    }
    if (!left.gone || !sameOwner(left.marker, resource.live?.marker)) {
      throw new LxdcdkError("It has been made since the plan was made. Deploy again.");
    }
    await refuseRunningBridge(job, left);
    await unlessMissing(job.client.write("DELETE", job.api.url(job.address)));
    await runSteps(job, create);
  };
}

/** Deleting a pending bridge leaves its interface on the host, where it would block the name and have no owner. */
async function refuseRunningBridge({ client, api, address }: Job, { body }: Live): Promise<void> {
  if (body.type !== "bridge" || !(await client.find(api.url(address, "state")))) return;
  throw new LxdcdkError({
    message: "The bridge is pending, but the host has its interface: the server is slow, or crashed while making it.",
    mend: `Deploy again. If this stays, run \`ip link delete ${address.name}\` on the host first.`,
  });
}

/**
 * Defines a pool or network on each member, then makes it on all at once. Only the second request can carry the
 * marker, so what an earlier run left is Pending if it has none, and Errored if some member failed.
 */
export async function createInTwoPhases(job: Job, resource: DesiredResource, hasMemberKeys: boolean): Promise<void> {
  const { api, client } = job;
  const { kind, address, desired, marker } = resource;
  const body = await job.bodyOf(desired.fields, { ...marker, unfinished: { create: true } });

  let left = resource.live && ((await api.read(client, address))?.value as ClusterBody | undefined);
  const formerly = ownMarker(left?.config?.[MARKER_KEY], address);
  const isExpected = formerly
    ? [marker, resource.live?.marker].some((owner) => sameOwner(formerly, owner))
    : left?.status === "Pending";
  if (left && !isExpected) {
    throw new LxdcdkError("Someone else has made it since the plan was made. Deploy again.");
  }
  if (left && mustStartOver(job, left, body)) {
    await client.write("DELETE", api.url(address));
    left = undefined;
  }

  if (!left || left.status === "Pending") await defineAndCreate(job, body, left, hasMemberKeys);
  else if (left.status === "Errored") await createOnPendingMembers(job, body, left);

  // Older servers drop a network's description, and a second attempt cannot carry the shared keys.
  const sent = flatten({ description: body.description, config: keysOf(body.config) });
  const resent = left && formerly ? [...idsIn(formerly.declared), ...desired.fields.keys()] : ["description" as const];
  await job.modify(({ fields }) => {
    const changes = resent
      .filter((id) => !kind.schema.serverChooses(id) && (sent.has(id) || !desired.fields.has(id)))
      .map((id) => ({ id, after: sent.get(id) }));
    const kept = new Map([...fields].filter(([id]) => !changes.some((change) => change.id === id)));
    return { changes, marker: { ...marker, baseline: baselineOf(kept, desired.fields) } };
  });
}

/** The server takes no correction to a definition, so it is withdrawn, unless that would undo a pool on some member. */
function mustStartOver({ resource: { kind } }: Job, left: ClusterBody, body: Body): boolean {
  if (left.status === "Pending") return !agrees(left, body, kind);
  const isUntouched = definedOn(left).every((member) => left.members?.[member]?.status === "Pending");
  return left.status === "Errored" && (isUntouched || !kind.facts.holdsData);
}

/** Whether a pending definition is, as far as it goes, the one in `body`. */
export function agrees(left: ClusterBody, body: Body, { facts: { fields = [] } }: Kind): boolean {
  return (
    fields.every((field) => body[field] === undefined || body[field] === left[field]) &&
    Object.keys(left.members ?? {}).every((member) =>
      sameValue(keysOf(left.config, member), keysOf(body.config, member)),
    )
  );
}

async function defineAndCreate(job: Job, body: Body, left: Body | undefined, hasMemberKeys: boolean): Promise<void> {
  const members = hasMemberKeys ? (await listMembers(job.client)).map(({ name }) => name) : [];
  const undefinedOn = members.filter((member) => !left || !definedOn(left).includes(member));
  let isOurs = false;
  try {
    for (const member of undefinedOn) {
      await postToCollection(job, { ...body, description: undefined, config: keysOf(body.config, member) }, member);
      isOurs = !left;
    }
    await postToCollection(job, { ...body, config: keysOf(body.config) });
  } catch (error) {
    // A definition that the server refused has no marker, and would stay for good if it left the code.
    if (isOurs && error instanceof ServerError) await withdrawIfPending(job, job.api.url(job.address)).catch(() => {});
    throw error;
  }
}

async function withdrawIfPending({ client }: Job, url: string): Promise<void> {
  if ((await client.find<Body>(url))?.status === "Pending") await client.write("DELETE", url);
}

async function createOnPendingMembers(job: Job, body: Body, left: ClusterBody): Promise<void> {
  const locations = definedOn(left).filter((member) => left.members?.[member]?.status === "Pending");
  await writeMemberKeys(job.api, job.client, job.address, { ...body, locations, members: left.members });
  await postToCollection(job, { ...body, config: {} });
}
