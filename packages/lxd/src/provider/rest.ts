import { CATALOG, type KindFacts, type KindName } from "@lxdcdk/core/catalog";
import { type AttributeToken, keyMatcher } from "@lxdcdk/core/manifest";
import { apiPath, retry, ServerError } from "../client/index.js";
import type { Address } from "../model/address.js";
import { type Body, isBody } from "../model/body.js";
import { configField, configKeyOf, type FieldId, idOf, labelOf, withoutMember } from "../model/fields.js";
import { type ImpactTable, type Rating, rater, worstOf } from "../model/impact.js";
import type { Live } from "../model/live.js";
import { baselineOf, type Marker } from "../model/marker.js";
import { commit, type Job, recordIntent, type Step, type Steps, useNewAddress } from "./job.js";
import { type Api, type Attributes, isBuiltIn, type Kind, type Review, type Schema } from "./kind.js";
import { listEverywhere } from "./listing.js";
import type { Proposals } from "./proposal.js";
import { recheckUsers } from "./recheck.js";
import { type DesiredResource, type Edit, isNew, type Resource, relocationOf, runningUsersOf } from "./resource.js";
import { CONTENDED } from "./writes.js";

/** How a kind differs from an ordinary resource of the REST API. */
export interface RestDefinition extends Partial<Omit<Kind, "name" | "facts" | "schema" | "api" | "rename">> {
  readonly schema?: Partial<Schema>;
  readonly api?: Partial<Api>;
  /** The request that renames or moves it. @default a POST of the new name */
  readonly rename?: Step;
  /** Keys and top-level fields that can be set only at creation. */
  readonly fixed?: readonly string[];
  /** Keys that the server picks when they are not given. */
  readonly chosen?: readonly string[];
  /** What edits do to its running users. `null`: the kind's own rules rate them. @default each is `live` */
  readonly impacts?: ImpactTable | null;
}

export interface RestKind extends Kind {
  readonly api: Api;
}

export function restKind(facts: Kind["facts"], definition: RestDefinition = {}): RestKind {
  const { schema, api, review, rename = postNewName, fixed, chosen, impacts, ...rest } = definition;
  const [isFixed, isChosen] = [keyMatcher(fixed), keyMatcher([...(fixed ?? []), ...(chosen ?? [])])];
  const kind: RestKind = {
    name: facts.name,
    facts,
    noun: () => facts.noun,
    schema: {
      isFixed: (id) => isFixed(labelOf(withoutMember(id))),
      serverChooses: (id) => isChosen(labelOf(withoutMember(id))),
      ...schema,
    },
    api: {
      collection: (place) => collectionOf(facts, place),
      url: ({ name, ...place }, ...below) =>
        apiPath([...kind.api.collection(place), name, ...below], { project: place.project, target: place.member }),
      list: (listing) => listEverywhere(kind, listing),
      read: (client, address) => client.read(kind.api.url(address), isBody),
      write: (client, address, body, etag) => client.write("PUT", kind.api.url(address), body, { etag }),
      post: postToCollection,
      ...api,
    },
    review: impacts === null ? review : withRating(editRater(impacts), review),
    rename: facts.movable && { parts: facts.movable, request: rename },
    attributes: FIELD_ATTRIBUTES,
    create: createSteps,
    update: updateSteps,
    replace: (resource) => [...kind.delete(resource), ...kind.create(resource)],
    delete: () => deleteSteps(),
    ...rest,
  };
  return kind;
}

function collectionOf({ parentKind, inPool, collection }: KindFacts, place: Omit<Address, "name">): string[] {
  const own = collection?.split("/") ?? [];
  if (parentKind) return [...collectionOf(CATALOG[parentKind as KindName], place), place.parent ?? "", ...own];
  return inPool ? ["storage-pools", place.pool ?? "", ...own] : own;
}

/** Creates the job's resource. `target` is the cluster member or group to create it on. */
export function postToCollection(job: Job, body: Body, target = job.resource.address.member): Promise<void> {
  const { kind, address } = job.resource;
  const path = apiPath(job.api.collection(address), { project: address.project, target });
  return job.client.write("POST", path, { [kind.facts.nameField ?? "name"]: address.name, ...body });
}

export function postNewName({ client, api, address, resource }: Job): Promise<void> {
  return client.write("POST", api.url(address), { name: resource.address.name });
}

/** Rates an edit by a table of keys, as if something running used the resource. */
export function editRater(table: ImpactTable = [["live", ["*"]]]): (edit: Edit) => Rating {
  const rateKey = rater(table, "interrupt");
  return ({ id }) =>
    id === "description" || configKeyOf(id)?.startsWith("user.")
      ? { impact: "none" }
      : rateKey(labelOf(withoutMember(id)));
}

function withRating(rate: (edit: Edit) => Rating, review: Review = {}): Review {
  function* rateEdits(resource: Resource): Proposals {
    const { action, edits } = resource;
    if (action === "create" || edits.length === 0 || runningUsersOf(resource).length === 0) return;
    yield { edits: edits.map((edit) => ({ ...edit, ...rate(edit), ...(edit.note && { note: edit.note }) })) };
  }
  return {
    recheck: (job, live) => recheckUsers(job, live, worstOf(job.resource.edits.map(rate))),
    ...review,
    desired: [rateEdits, ...(review.desired ?? [])],
  };
}

/** The claim of a kind in which a plan cannot tell which resources conflict. Its deletes go before its other changes. */
export function claimWholeKind({ kind, address }: Resource): string[] {
  return [JSON.stringify([kind.name, address.project])];
}

function fieldOf({ attribute, key }: AttributeToken): FieldId {
  return attribute === "config" && key !== undefined ? configField(key) : idOf([attribute]);
}

/** Attributes that are config keys or top-level fields. */
export const FIELD_ATTRIBUTES: Attributes = {
  read(token, { fields }) {
    const value = fields.get(fieldOf(token));
    return typeof value === "string" ? { value } : { missing: `has no ${labelOf(fieldOf(token))}` };
  },
  mayChange: (token, resource) => isNew(resource) || resource.edits.some(({ id }) => id === fieldOf(token)),
};

export function createSteps({ kind, address, desired, marker }: DesiredResource): Steps {
  if (isBuiltIn(kind, address)) {
    // A built-in resource that came with its project is empty, so there is nothing to put back later.
    const writes = [...desired.fields].map(([id, after]) => ({ id, after }));
    return [useNewAddress, (job) => job.modify(() => ({ writes, marker }))];
  }
  const { storesAsGiven, markerHost } = kind.facts;
  const takesOneWrite = storesAsGiven && !markerHost;
  const first: Marker = takesOneWrite ? marker : { ...marker, unfinished: { create: true } };
  const recordBaseline: Step = (job) =>
    job.modify((live) => ({
      marker: { ...marker, at: live.address, baseline: baselineOf(live.fields, desired.fields) },
    }));
  return [
    useNewAddress,
    markerHost && recordIntent({ create: true }),
    async (job) => job.api.post(job, await job.bodyOf(desired.fields, first)),
    !takesOneWrite && recordBaseline,
  ];
}

export function updateSteps(resource: Resource): Steps {
  return [...renameSteps(resource), commit];
}

export function renameSteps(resource: Resource): Steps {
  if (!relocationOf(resource)) return [];
  return [recordIntent({ movingTo: resource.address }), resource.kind.rename?.request, useNewAddress];
}

/** Deletes the resource after `prepare`, which may stop or empty it. A resource that is already gone counts as deleted. */
export function deleteSteps(prepare?: (job: Job, live: Live) => Promise<unknown>): Steps {
  const confirmAndDelete: Step = async (job) => {
    const live = await job.confirm();
    if (!live) return;
    await prepare?.(job, live);
    await job.client.write("DELETE", job.api.url(job.address)).catch(async (error: unknown) => {
      // A 404 may be about another resource that the server read during the delete.
      if (!(error instanceof ServerError && error.status === 404) || (await job.read())) throw error;
    });
  };
  // A config update is no operation that could be waited for, and the server refuses a delete until it has ended.
  return [(job) => retry(CONTENDED, async () => confirmAndDelete(job))];
}
