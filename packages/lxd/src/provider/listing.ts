import { apiPath, type Client, hasCode, retry, unlessCode, unlessMissing } from "../client/index.js";
import { type Address, DEFAULT_PROJECT } from "../model/address.js";
import { type Body, bodiesBy } from "../model/body.js";
import { merged } from "../model/collections.js";
import { isOn } from "../model/fields.js";
import { apiOf, type Found, featureOf, type Kind, type Listing } from "./kind.js";

type Scope = Omit<Address, "name">;

/** Lists a kind wherever it can be, with a number of requests that does not depend on how many there are. */
export async function listEverywhere(kind: Kind, listing: Listing): Promise<Found[]> {
  const { nameField = "name" } = kind.facts;
  const pathOf = ({ place, query }: ListRequest): string =>
    apiPath(apiOf(kind).collection(place), { recursion: 1, ...query });
  const read = (path: string): Promise<Body[]> => listIfAllowed(listing.client, path, nameField);
  // The server works on this list while the app runs. A failure is reported below, if the list is needed.
  const likely = likelyRequestOf(kind, listing.client);
  const early = likely && { path: pathOf(likely), bodies: read(pathOf(likely)) };
  early?.bodies.catch(() => {});

  const lists = (await listRequestsOf(kind, listing)).map(async ({ place, query }) => {
    const path = pathOf({ place, query });
    return (await (path === early?.path ? early.bodies : read(path))).map((body) => {
      const name = String(body[nameField]);
      return { address: merged(place, query["all-projects"] ? { project: body.project, name } : { name }), body };
    });
  });
  return (await Promise.all(lists)).flat();
}

/** Adds the cluster member to the address of each resource that is on only one. */
export function withMembers({ server }: Client, found: readonly Found[]): Found[] {
  return found.map(({ address, body }) => {
    const isLocal = server.clustered && body.location;
    return { address: isLocal ? { ...address, member: body.location } : address, body };
  });
}

/** Reads a list. One that has just been deleted, or that the client may not read, counts as empty. */
export async function listIfAllowed(client: Client, path: string, nameField = "name"): Promise<Body[]> {
  return (await unlessCode(unlessMissing(readList(client, path, nameField)), "forbidden")) ?? [];
}

/** Reads a list, and again after a 404: the server loads the items one by one, and fails if one is deleted meanwhile. */
export async function readList(client: Client, path: string, nameField = "name"): Promise<Body[]> {
  const when = (error: unknown): boolean => hasCode(error, "not-found", "other-resource-deleted");
  const read = () => client.get<Body[] | null>(path, bodiesBy(nameField));
  return (await retry({ when, retries: 7, minTimeout: 10, maxTimeout: 150 }, read)) ?? [];
}

/** Whether the server has a pool or network on record without having made it on every member. */
export function isUnfinished({ status }: Body): boolean {
  return status === "Pending" || status === "Errored";
}

interface ListRequest {
  readonly place: Scope;
  readonly query: { readonly project?: string; readonly target?: string; readonly "all-projects"?: true };
}

/** The request that an administrator makes whichever projects there are, and so need not wait for their list. */
function likelyRequestOf(kind: Kind, client: Client): ListRequest | undefined {
  const { parentKind, scope, inPool } = kind.facts;
  if (parentKind !== undefined || scope === "server" || inPool || client.server.isRestricted) return undefined;
  return takesOneList(kind, client) ? inAllProjects(kind) : inProject(kind, DEFAULT_PROJECT, DEFAULT_PROJECT);
}

function takesOneList({ facts }: Kind, { server }: Client): boolean {
  return !server.isRestricted && server.extensions.has(facts.allProjectsExtension ?? "");
}

function inAllProjects(kind: Kind): ListRequest {
  return { place: { kind: kind.name }, query: { "all-projects": true } };
}

function inProject(kind: Kind, holder: string, project: string): ListRequest {
  return { place: { kind: kind.name, project: holder }, query: { project } };
}

async function listRequestsOf(kind: Kind, listing: Listing): Promise<ListRequest[]> {
  if (kind.facts.parentKind !== undefined) {
    const parents = (await listing.of(kind.facts.parentKind)).filter(({ body }) => body.managed !== false);
    return parents.map(({ address: { name, ...where } }) => ({
      place: { ...where, kind: kind.name, parent: name },
      query: { project: where.project, target: where.member },
    }));
  }
  if (kind.facts.scope === "server") return [{ place: { kind: kind.name }, query: {} }];

  const [inProjects, pools] = await Promise.all([
    projectRequestsOf(kind, listing),
    kind.facts.inPool && listing.of("storage-pool"),
  ]);
  if (!pools) return inProjects;
  return pools
    .filter(({ body }) => !isUnfinished(body))
    .flatMap(({ address }) =>
      inProjects.map(({ place, query }) => ({ place: { ...place, pool: address.name }, query })),
    );
}

async function projectRequestsOf(kind: Kind, listing: Listing): Promise<ListRequest[]> {
  const projects = await listing.of("project");
  const seesDefault = projects.some(({ address }) => address.name === DEFAULT_PROJECT);
  if (seesDefault && takesOneList(kind, listing.client)) return [inAllProjects(kind)];
  // Each project that holds this kind, and a project through which it can be read: a tenant sees the
  // default project's networks only through its own.
  const through = new Map<string, string>(seesDefault ? [[DEFAULT_PROJECT, DEFAULT_PROJECT]] : []);
  const feature = featureOf(kind, listing.client.server);
  for (const { address, body } of projects) {
    const holder = feature === undefined || isOn(body.config?.[feature]) ? address.name : DEFAULT_PROJECT;
    if (!through.has(holder)) through.set(holder, address.name);
  }
  return [...through].map(([holder, project]) => inProject(kind, holder, project));
}
