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
    const leftover = await poll(
      CREATION_SECONDS,
      () => job.read(),
      (live) => !live?.gone,
    );
    if (!leftover) return runSteps(job, create);
    if (
      !leftover.gone &&
      sameAddress(leftover.address, resource.address) &&
      markersAgree(leftover.marker, resource.marker)
    ) {
      return job.clearIntent();
    }
    if (!leftover.gone || !sameOwner(leftover.marker, resource.live?.marker)) {
      throw new LxdcdkError("It has been made since the plan was made. Deploy again.");
    }
    await refuseRunningBridge(job, leftover);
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

  let leftover = resource.live && ((await api.read(client, address))?.value as ClusterBody | undefined);
  const formerMarker = ownMarker(leftover?.config?.[MARKER_KEY], address);
  const isExpected = formerMarker
    ? [marker, resource.live?.marker].some((owner) => sameOwner(formerMarker, owner))
    : leftover?.status === "Pending";
  if (leftover && !isExpected) {
    throw new LxdcdkError("Someone else has made it since the plan was made. Deploy again.");
  }
  if (leftover && mustStartOver(job, leftover, body)) {
    await client.write("DELETE", api.url(address));
    leftover = undefined;
  }

  if (!leftover || leftover.status === "Pending") await defineAndCreate(job, body, leftover, hasMemberKeys);
  else if (leftover.status === "Errored") await createOnPendingMembers(job, body, leftover);

  // Older servers drop a network's description, and a second attempt cannot carry the shared keys.
  const sent = flatten({ description: body.description, config: keysOf(body.config) });
  const resent =
    leftover && formerMarker ? [...idsIn(formerMarker.declared), ...desired.fields.keys()] : ["description" as const];
  await job.modify(({ fields }) => {
    const writes = resent
      .filter((id) => !kind.schema.serverChooses(id) && (sent.has(id) || !desired.fields.has(id)))
      .map((id) => ({ id, after: sent.get(id) }));
    const kept = new Map([...fields].filter(([id]) => !writes.some((write) => write.id === id)));
    return { writes, marker: { ...marker, baseline: baselineOf(kept, desired.fields) } };
  });
}

/**
 * Whether to delete an unfinished definition, which the server cannot correct. A pool that some member has made is
 * kept.
 */
function mustStartOver({ resource: { kind } }: Job, leftover: ClusterBody, body: Body): boolean {
  if (leftover.status === "Pending") return !agrees(leftover, body, kind);
  const isUntouched = definedOn(leftover).every((member) => leftover.members?.[member]?.status === "Pending");
  return leftover.status === "Errored" && (isUntouched || !kind.facts.holdsData);
}

/** Whether a pending definition is, as far as it goes, the one in `body`. */
export function agrees(leftover: ClusterBody, body: Body, { facts: { fields = [] } }: Kind): boolean {
  return (
    fields.every((field) => body[field] === undefined || body[field] === leftover[field]) &&
    Object.keys(leftover.members ?? {}).every((member) =>
      sameValue(keysOf(leftover.config, member), keysOf(body.config, member)),
    )
  );
}

async function defineAndCreate(
  job: Job,
  body: Body,
  leftover: Body | undefined,
  hasMemberKeys: boolean,
): Promise<void> {
  const members = hasMemberKeys ? (await listMembers(job.client)).map(({ name }) => name) : [];
  const undefinedOn = members.filter((member) => !leftover || !definedOn(leftover).includes(member));
  let isOurs = false;
  try {
    for (const member of undefinedOn) {
      await postToCollection(job, { ...body, description: undefined, config: keysOf(body.config, member) }, member);
      isOurs = !leftover;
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

async function createOnPendingMembers(job: Job, body: Body, leftover: ClusterBody): Promise<void> {
  const locations = definedOn(leftover).filter((member) => leftover.members?.[member]?.status === "Pending");
  await writeMemberKeys(job.api, job.client, job.address, { ...body, locations, members: leftover.members });
  await postToCollection(job, { ...body, config: {} });
}
