// A key that differs by member is compared as `KEY@MEMBER`, so that every rule for keys holds for it too.
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { type Client, ServerError } from "../../client/index.js";
import type { Address } from "../../model/address.js";
import type { Body } from "../../model/fields.js";
import type { Kind } from "../kind.js";

export type Config = Readonly<Record<string, string>>;

export const memberKey = (key: string, member: string): string => `${key}@${member}`;

/** Takes a key or a field's id. A user's own keys are the same on every member, and may hold an `@`. */
export function withoutMember(key: string): string {
  return /^(config )?user\./.test(key) ? key : key.replace(/@.*/s, "");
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
export interface SpreadBody extends Body {
  /** What each member said when it was read. One that could not be reached has no entry. */
  readonly members?: Readonly<Record<string, { readonly status: unknown; readonly config: Config }>>;
}

/** A pool or network as each of these members has it. */
export async function withMemberKeys(
  kind: Kind,
  client: Client,
  { address, body }: { address: Address; body: Body },
  reachable: readonly string[],
): Promise<SpreadBody> {
  const shared = body.config ?? {};
  const answers = holdersOf(body)
    .filter((member) => reachable.includes(member))
    .map(async (member) => {
      // It takes a cluster some seconds to notice that a member is down.
      const own = await client.get<Body>(kind.url({ ...address, member })).catch((error: unknown) => {
        if (!(error instanceof ServerError)) throw error;
      });
      if (!own) return [];
      const config = Object.fromEntries(
        Object.entries(own.config ?? {}).filter(([key]) => !Object.hasOwn(shared, key)),
      );
      return [[member, { status: own.status, config }] as const];
    });
  const members = (await Promise.all(answers)).flat();
  const spread = members.flatMap(([member, { config }]) =>
    Object.entries(config).map(([key, value]) => [memberKey(key, member), value]),
  );
  return { ...body, config: { ...shared, ...Object.fromEntries(spread) }, members: Object.fromEntries(members) };
}

/** The members on which a pool or network is defined. */
export function holdersOf({ locations }: Body): string[] {
  return ((locations ?? []) as string[]).toSorted();
}

export function unreadMembers(body: SpreadBody): string[] {
  const { members } = body;
  return members ? holdersOf(body).filter((member) => !Object.hasOwn(members, member)) : [];
}

/** Writes the members' keys that differ from what was read. Any that changed meanwhile stay as they are. */
export async function writeMemberKeys(kind: Kind, client: Client, address: Address, body: SpreadBody): Promise<void> {
  for (const member of holdersOf(body)) {
    const [before, after] = [body.members?.[member]?.config ?? {}, keysOf(body.config, member)];
    const changed = Object.keys({ ...before, ...after }).filter((key) => (before[key] || undefined) !== after[key]);
    if (changed.length === 0) continue;
    const url = kind.url({ ...address, member });
    const current = await client.read<Body>(url);
    if (!current) throw new LxdcdkError(`It is no longer on the member "${member}".`);
    const kept = Object.entries(current.value.config ?? {}).filter(([key]) => !changed.includes(key));
    const set = Object.entries(after).filter(([key]) => changed.includes(key));
    const config = Object.fromEntries([...kept, ...set]);
    await client.write("PUT", url, { ...current.value, config }, { etag: current.etag });
  }
}
