import { LxdcdkError } from "@lxdcdk/core/manifest";
import { apiPath, ServerError } from "../../client/index.js";
import { type Body, flatten, sameValue } from "../../model/fields.js";
import { MARKER_KEY, ownMarker, sameOwner } from "../../model/marker.js";
import { baselineOf } from "../baseline.js";
import type { Job } from "../job.js";
import { planned } from "../procedures.js";
import { holdersOf, keysOf, type SpreadBody, writeMemberKeys } from "./member-keys.js";
import { listMembers } from "./members.js";

/**
 * Defines a pool or network on each member, then makes it on all at once. Only the second request can carry the
 * marker, so what an earlier run left is Pending if it has none, and Errored if some member failed.
 */
export async function createInTwoPhases(job: Job, hasMemberKeys: boolean): Promise<void> {
  const { draft, client } = job;
  const { kind, address } = draft;
  const { declared, marker } = planned(draft);
  job.arrived();
  const body = await job.bodyOf(declared.wanted, { ...marker, unfinished: { create: true } });

  let left = draft.live && ((await kind.read(client, address))?.value as SpreadBody | undefined);
  const formerly = ownMarker(left?.config?.[MARKER_KEY], address);
  const isExpected = formerly
    ? [marker, draft.live?.marker].some((owner) => sameOwner(formerly, owner))
    : left?.status === "Pending";
  if (left && !isExpected) {
    throw new LxdcdkError("Someone else has made it since the plan was made. Deploy again.");
  }
  if (left && mustStartOver(job, left, body)) {
    await client.write("DELETE", kind.url(address));
    left = undefined;
  }

  if (!left || left.status === "Pending") await defineAndMake(job, body, left, hasMemberKeys);
  else if (left.status === "Errored") await makeOnTheRest(job, body, left);

  // Older servers drop a network's description, and a second attempt cannot carry the shared keys.
  const sent = flatten({ description: body.description, config: keysOf(body.config) });
  const owed = left && formerly ? [...Object.keys(formerly.declared), ...declared.wanted.keys()] : ["description"];
  await job.revise(draft, ({ fields }) => {
    const changes = owed
      .filter((id) => !kind.serverChooses(id) && (sent.has(id) || !declared.wanted.has(id)))
      .map((id) => ({ id, after: sent.get(id) }));
    const kept = new Map([...fields].filter(([id]) => !changes.some((change) => change.id === id)));
    return { changes, marker: { ...marker, baseline: baselineOf(kept, declared.wanted) } };
  });
}

/** The server takes no correction to a definition, so it is withdrawn, unless that would undo a pool on some member. */
function mustStartOver({ draft: { kind } }: Job, left: SpreadBody, body: Body): boolean {
  if (left.status === "Pending") return !agrees(left, body, kind.fields);
  const isUntouched = holdersOf(left).every((member) => left.members?.[member]?.status === "Pending");
  return left.status === "Errored" && (isUntouched || !kind.holdsData);
}

/** Whether a pending definition is, as far as it goes, the one in `body`. */
export function agrees(left: SpreadBody, body: Body, fields: readonly string[]): boolean {
  return (
    fields.every((field) => body[field] === undefined || body[field] === left[field]) &&
    Object.keys(left.members ?? {}).every((member) =>
      sameValue(keysOf(left.config, member), keysOf(body.config, member)),
    )
  );
}

async function defineAndMake(job: Job, body: Body, left: Body | undefined, hasMemberKeys: boolean): Promise<void> {
  const { kind, address } = job.draft;
  const members = hasMemberKeys ? (await listMembers(job.client)).map(({ name }) => name) : [];
  const undefinedOn = members.filter((member) => !left || !holdersOf(left).includes(member));
  let isOurs = false;
  try {
    for (const member of undefinedOn) {
      await post(job, { ...body, description: undefined, config: keysOf(body.config, member) }, member);
      isOurs = !left;
    }
    await post(job, { ...body, config: keysOf(body.config) });
  } catch (error) {
    // A definition that the server refused has no marker, and would stay for good if it left the code.
    if (isOurs && error instanceof ServerError) await withdrawIfPending(job, kind.url(address)).catch(() => {});
    throw error;
  }
}

async function withdrawIfPending({ client }: Job, url: string): Promise<void> {
  if ((await client.find<Body>(url))?.status === "Pending") await client.write("DELETE", url);
}

async function makeOnTheRest(job: Job, body: Body, left: SpreadBody): Promise<void> {
  const locations = holdersOf(left).filter((member) => left.members?.[member]?.status === "Pending");
  await writeMemberKeys(job.draft.kind, job.client, job.address, { ...body, locations, members: left.members });
  await post(job, { ...body, config: {} });
}

function post({ client, draft: { kind, address } }: Job, body: Body, target?: string): Promise<unknown> {
  const path = apiPath(kind.collection(address), { project: address.project, target });
  return client.write("POST", path, { name: address.name, ...body });
}
