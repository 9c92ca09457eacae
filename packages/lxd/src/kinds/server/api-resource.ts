import { CATALOG } from "@lxdcdk/core/catalog";
import { apiPath, unlessCode } from "../../client/index.js";
import { DEFAULT_PROJECT, keyOf } from "../../model/address.js";
import type { Body } from "../../model/body.js";
import { orUnset, pathOf } from "../../model/fields.js";
import type { Job } from "../../provider/job.js";
import type { Found, Listing } from "../../provider/kind.js";
import { recordedAddresses } from "../../provider/markers.js";
import { awaitDeletes, type Proposals, refuse } from "../../provider/proposal.js";
import {
  type DesiredResource,
  isNew,
  isRealChange,
  isWiped,
  type Resource,
  titlesOf,
} from "../../provider/resource.js";
import { type RestKind, restKind } from "../../provider/rest.js";
import { asOtherKinds, resourcesAt } from "../../provider/urls.js";

/** A member of any collection. The ledger tells which ones a stack owns, so a destroy finds them without the code. */
export const apiResource: RestKind = restKind(CATALOG["api-resource"], {
  schema: {
    inherited({ live }) {
      const others = [...(live?.fields ?? [])].filter(([id]) => pathOf(id).length === 1 && id !== "description");
      return { source: "not declared", fields: new Map(others.filter(([id]) => !live?.marker?.declared[id])) };
    },
    storedAs: (_id, wanted, actual, codeChanged) => isStoredAs(wanted, actual, codeChanged),
  },
  api: {
    collection: ({ parent = "" }) => parent.split("/"),
    list,
    lookUp: async (client, address) => (await unlessCode(apiResource.api.read(client, address), "forbidden"))?.value,
    post,
  },
  review: {
    desired: [recordImpact, refuseSecondDeclaration, refuseUnknownCollection],
    removed: [rateRemoval],
    final: [orderByUse],
  },
});

async function list(listing: Listing): Promise<Found[]> {
  const recorded = new Map((await recordedAddresses(listing, apiResource.name)).map((it) => [keyOf(it), it]));
  const found = [...recorded.values()].map(async (address) => {
    const body = await apiResource.api.lookUp?.(listing.client, address);
    return body ? { address, body } : [];
  });
  return (await Promise.all(found)).flat();
}

async function post(job: Job, body: Body): Promise<void> {
  const { address, desired } = job.resource;
  const request = (await job.resolve(desired?.manifest.options?.request ?? {})) as Body;
  const path = apiPath(job.api.collection(address), { project: address.project });
  await job.client.write("POST", path, { ...request, ...body, config: { ...request.config, ...body.config } });
}

/**
 * The server fills in the entries of lists, and may reorder them. When the code has changed, a filled key may be one that
 * it has dropped, and the order may be what it has changed.
 */
function isStoredAs(wanted: unknown, actual: unknown, codeChanged: boolean): boolean {
  if (typeof wanted !== "object" || wanted === null) return orUnset(wanted) === orUnset(actual) || (!wanted && !actual);
  if (typeof actual !== "object" || actual === null) return !actual && Object.keys(wanted).length === 0;
  if (Array.isArray(wanted)) {
    if (!Array.isArray(actual) || actual.length !== wanted.length) return false;
    const sorted = (items: unknown[]): unknown[] =>
      !codeChanged && items.every((item) => typeof item === "string") ? items.toSorted() : items;
    const stored = sorted(actual);
    return sorted(wanted).every((item, index) => isStoredAs(item, stored[index], codeChanged));
  }
  const [ours, theirs] = [new Map(Object.entries(wanted)), new Map(Object.entries(actual))];
  const keys = codeChanged ? [...ours.keys(), ...theirs.keys()] : [...ours.keys()];
  return keys.every((key) => isStoredAs(ours.get(key), theirs.get(key), codeChanged));
}

function* recordImpact({ desired, action }: DesiredResource): Proposals {
  const { removalImpact } = desired.manifest.options ?? {};
  yield { marker: { removalImpact }, impact: action === "replace" ? removalImpact : undefined };
}

function* rateRemoval(resource: Resource): Proposals {
  const { action, live } = resource;
  if (action !== "delete") return;
  yield { impact: live?.marker?.removalImpact };
  // Where the collection has a class, the same resource is also listed as a foreign one of that kind.
  for (const same of asOtherKinds(resource)) if (!same.marker) yield { for: same, after: undefined };
}

function* refuseSecondDeclaration(resource: DesiredResource): Proposals {
  const other = asOtherKinds(resource).find(({ desired }) => desired)?.desired?.manifest.path;
  if (other) yield refuse({ message: `${other} declares the same resource on the server.`, mend: "Declare it once." });
}

function* refuseUnknownCollection(resource: DesiredResource): Proposals {
  const { graph, address } = resource;
  const holder = holderOf(resource);
  const project = graph.find({ kind: "project", name: address.project ?? DEFAULT_PROJECT });
  if (!isNew(resource) || (holder && !holder.before) || (project && !project.before)) return;
  const path = apiPath(apiResource.api.collection(address), { project: address.project });
  if (!graph.query({ id: `lacks ${path}`, run: async (client) => (await client.find(path)) === undefined })) return;
  const message = `This server has no collection "${address.parent}".`;
  yield refuse({ field: "collection", message, mend: "Correct the path, or upgrade the server." });
}

/** The resource that a collection lies below, such as a network. */
function holderOf({ graph, address: { project, parent = "" } }: Resource): Resource | undefined {
  const segments = parent.split("/").slice(0, -1);
  return [project, undefined].flatMap((name) => resourcesAt(graph, apiPath(segments, { project: name })))[0];
}

/** Nothing says which keys refer to such a resource. So its users are known by its name in a value, and by `used_by`. */
function* orderByUse(resource: Resource): Proposals {
  const { graph, address, live } = resource;
  const holder = holderOf(resource);
  if (resource.action === "delete")
    for (const wait of holder ? awaitDeletes([resource]) : []) yield { for: holder, ...wait };
  else {
    if (holder) yield { waitsFor: { resource: holder, isOptional: true } };
    const namesIt = ({ edits }: Resource): boolean =>
      edits.some(({ after }) =>
        [after].flat().some((it) => typeof it === "string" && it.split(/\s*,\s*/).includes(address.name)),
      );
    for (const user of graph.resources.filter((other) => other !== resource && other !== holder && namesIt(other)))
      yield { for: user, waitsFor: { resource, isOptional: true } };
  }
  if (!isWiped(resource)) return;
  const users = (live?.body.used_by ?? []).flatMap((url) => resourcesAt(graph, url));
  const staying = users.filter((user) => !isRealChange(user));
  for (const user of users) yield { waitsFor: { resource: user, isOptional: true } };
  if (staying.length > 0)
    yield { warning: { message: `It is used by ${titlesOf(staying)}, so the server may refuse to delete it.` } };
}
