import { LxdcdkError } from "@lxdcdk/core/manifest";
import { apiPath, type Client, ServerError } from "../../client/index.js";
import type { Address } from "../../model/address.js";
import { type Body, bodiesBy, type Config } from "../../model/body.js";
import { memberKey, withoutMember } from "../../model/fields.js";
import type { Query } from "../../model/live.js";
import type { Api } from "../kind.js";
import { type Proposal, type Proposals, refuse } from "../proposal.js";
import type { Graph, Resource } from "../resource.js";

export const BRING_IT_BACK = "Bring the member back, or remove it from the cluster.";

export interface Member {
  readonly name: string;
  /** "Online", "Offline", "Evacuated" or "Blocked". */
  readonly status: string;
  readonly architecture: string;
  readonly groups: readonly string[];
  /** Its `scheduler.instance`: "all", "group" or "manual". */
  readonly scheduler: string;
}

interface MemberBody {
  readonly server_name: string;
  readonly status: string;
  readonly architecture: string;
  readonly groups?: readonly string[] | null;
  readonly config?: Config | null;
}

export async function listMembers(client: Client): Promise<Member[]> {
  const path = apiPath(["cluster", "members"], { recursion: 1 });
  const members = await client.get<MemberBody[] | null>(path, bodiesBy("server_name"));
  return (members ?? [])
    .map(({ server_name: name, status, architecture, groups, config }) => {
      return { name, status, architecture, groups: groups ?? [], scheduler: config?.["scheduler.instance"] || "all" };
    })
    .sort((one, other) => (one.name < other.name ? -1 : 1));
}

const MEMBERS: Query<Member[]> = { id: "cluster members", run: listMembers };

/** `undefined` on a standalone server, and until the query has been run. */
export function membersOf({ server, query }: Graph): readonly Member[] | undefined {
  return server.clustered ? query(MEMBERS) : undefined;
}

export function refuseUnknownMember({ graph }: Resource, field: string, name: string): Proposal[] {
  const names = membersOf(graph)?.map((member) => member.name);
  if (!names || names.includes(name)) return [];
  return [refuse({ field, message: `The cluster has no member "${name}". Its members are: ${names.join(", ")}.` })];
}

export function* refuseUnlessClustered({ graph }: Resource, field: string): Proposals {
  if (graph.server.clustered) return;
  yield refuse({ field, message: `This needs a cluster, and the server "${graph.state.remote}" is not in one.` });
}

export function* refuseWhileDown({ graph }: Resource, name: string): Proposals {
  if (membersOf(graph)?.find((member) => member.name === name)?.status !== "Offline") return;
  yield refuse({ message: `The cluster member "${name}" is down.`, mend: BRING_IT_BACK });
}

/** The keys of one member, or without a member those that all share. */
export function keysOf(config: Body["config"], member?: string): Config {
  return Object.fromEntries(
    Object.entries(config ?? {}).flatMap(([key, value]) => {
      const plain = withoutMember(key);
      return value && key === (member === undefined ? plain : memberKey(plain, member)) ? [[plain, value]] : [];
    }),
  );
}

/** A body whose config also has each member's keys. */
export interface ClusterBody extends Body {
  /** What each member said when it was read. One that could not be reached has no entry. */
  readonly members?: Readonly<Record<string, { readonly status?: string; readonly config: Config }>>;
}

/** A pool or network as each of these members has it. */
export async function withMemberKeys(
  api: Api,
  client: Client,
  { address, body }: { address: Address; body: Body },
  reachable: readonly string[],
): Promise<ClusterBody> {
  const shared = body.config ?? {};
  const answers = definedOn(body)
    .filter((member) => reachable.includes(member))
    .map(async (member) => {
      // It takes a cluster some seconds to notice that a member is down.
      const own = await client.get<Body>(api.url({ ...address, member })).catch((error: unknown) => {
        if (!(error instanceof ServerError)) throw error;
      });
      if (!own) return [];
      const config = Object.fromEntries(
        Object.entries(own.config ?? {}).filter(([key]) => !Object.hasOwn(shared, key)),
      );
      return [[member, { status: own.status, config }] as const];
    });
  const members = (await Promise.all(answers)).flat();
  const memberKeys = members.flatMap(([member, { config }]) =>
    Object.entries(config).map(([key, value]) => [memberKey(key, member), value]),
  );
  return { ...body, config: { ...shared, ...Object.fromEntries(memberKeys) }, members: Object.fromEntries(members) };
}

/** The members on which a pool or network is defined. */
export function definedOn({ locations }: Body): string[] {
  return (locations ?? []).toSorted();
}

export function unreadMembers(body: ClusterBody): string[] {
  const { members } = body;
  return members ? definedOn(body).filter((member) => !Object.hasOwn(members, member)) : [];
}

/** Writes the members' keys that differ from what was read. Any that changed meanwhile stay as they are. */
export async function writeMemberKeys(api: Api, client: Client, address: Address, body: ClusterBody): Promise<void> {
  for (const member of definedOn(body)) {
    const [before, after] = [body.members?.[member]?.config ?? {}, keysOf(body.config, member)];
    const changed = Object.keys({ ...before, ...after }).filter((key) => (before[key] || undefined) !== after[key]);
    if (changed.length === 0) continue;
    const url = api.url({ ...address, member });
    const current = await client.read<Body>(url);
    if (!current) throw new LxdcdkError(`It is no longer on the member "${member}".`);
    const kept = Object.entries(current.value.config ?? {}).filter(([key]) => !changed.includes(key));
    const set = Object.entries(after).filter(([key]) => changed.includes(key));
    const config = Object.fromEntries([...kept, ...set]);
    await client.write("PUT", url, { ...current.value, config }, { etag: current.etag });
  }
}
