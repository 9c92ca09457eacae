import type { Value } from "@lxdcdk/core/manifest";
import type { Client } from "../../client/index.js";
import { type Body, configField, configKeyOf, type Fields, unflatten } from "../../model/fields.js";
import type { Live } from "../../model/live.js";
import { defineKind, type KindDefinition } from "../define.js";
import type { Declared, Draft } from "../draft.js";
import type { Found, Kind } from "../kind.js";
import { isUnfinished } from "../listing.js";
import { keysOf, memberKey, unreadMembers, withMemberKeys, withoutMember, writeMemberKeys } from "./member-keys.js";
import { BRING_IT_BACK, checkMember, listMembers, membersOf, refuseUnlessClustered } from "./members.js";
import { createOverPending } from "./pending.js";
import { agrees, createInTwoPhases } from "./two-phases.js";

export interface SpreadDefinition extends KindDefinition {
  /** Whether a cluster keeps this key for each member apart. */
  isMemberKey(key: string, draft: Draft): boolean;
  /** Whether one like this is defined member by member. */
  hasMemberKeys(body: Body, project: string | undefined): boolean;
}

/** In place of a declared value on a member that cannot be reached. */
const UNREAD = "(not read)";

/** Any other key is the server's to judge, since a newer one may keep more of them apart. */
const SHARED_KEYS = /^(user|volume|ipv[46]|dns|security|tunnel|raw)\./;

/** A kind of which a cluster has one on every member, with some keys of its own on each. */
export function defineSpreadKind({ isMemberKey, hasMemberKeys, ...definition }: SpreadDefinition): Kind {
  const kind = defineKind(definition);
  const alone = { ...kind };
  // A tenant is not shown the config, and an interface of the host has none.
  const isSpread = ({ address, body }: Found): boolean =>
    Boolean(body.config) && body.managed !== false && hasMemberKeys(body, address.project);

  async function spread(client: Client, all: readonly Found[]): Promise<Found[]> {
    if (!client.server.clustered || !all.some(isSpread)) return [...all];
    const reachable = (await listMembers(client)).filter(({ status }) => status !== "Offline").map(({ name }) => name);
    return Promise.all(
      all.map(async (found) =>
        isSpread(found) ? { ...found, body: await withMemberKeys(kind, client, found, reachable) } : found,
      ),
    );
  }

  const clustered: Partial<Kind> = {
    list: async (listing) => spread(listing.client, (await alone.list?.(listing)) ?? []),
    settle,
    complete: (draft, declared) => wantedOnMembers(draft, declared, isMemberKey),
    isFixed: (id) => alone.isFixed(withoutMember(id)),
    serverChooses: (id, live) => alone.serverChooses(withoutMember(id), live),
    rate: (edit) => alone.rate({ ...edit, id: withoutMember(edit.id) }),
    // A member that joins later brings its own.
    inherited: ({ before = new Map() }) => ({
      source: "the member's own",
      fields: new Map([...before].filter(([id]) => id !== withoutMember(id) && kind.serverChooses(id))),
    }),
    storedAs: (id, wanted, actual, codeChanged, live) =>
      actual === UNREAD ? !codeChanged : (alone.storedAs?.(id, wanted, actual, codeChanged, live) ?? false),
    ignored: (resource) =>
      [...(alone.ignored?.(resource) ?? []), ...(resource.lifecycle?.ignoreChanges ?? [])].flatMap((key) => [
        key,
        memberKey(key, "*"),
      ]),
    review(draft) {
      alone.review?.(draft);
      if (draft.action === "create" && draft.live?.gone) reviewLeftover(draft, draft.live);
    },
    verify(draft) {
      alone.verify?.(draft);
      refuseWhileMemberIsDown(draft);
    },

    async read(client, address) {
      const current = await alone.read(client, address);
      const [found] = current ? await spread(client, [{ address, body: current.value }]) : [];
      return current && found && { ...current, value: found.body };
    },
    async write(client, address, body, etag) {
      if (!client.server.clustered) return alone.write(client, address, body, etag);
      // The marker goes last, so that it never tells of a change that a member has not had.
      await writeMemberKeys(kind, client, address, body);
      const { members: _, ...rest } = body;
      await alone.write(client, address, { ...rest, config: keysOf(body.config) }, etag);
    },
    create(job) {
      const { address, after = new Map() } = job.draft;
      if (!job.client.server.clustered) return job.draft.live?.gone ? createOverPending(job, alone) : alone.create(job);
      return createInTwoPhases(job, hasMemberKeys(unflatten(after) as Body, address.project));
    },
  };
  return Object.assign(kind, clustered);
}

function settle(live: Live): Live {
  const { body, marker } = live;
  if (body.status === "Pending" || (isUnfinished(body) && marker?.unfinished?.create)) return { ...live, gone: true };
  const unread = Object.keys(marker?.declared ?? {}).filter((id) =>
    unreadMembers(body).some((member) => id === memberKey(withoutMember(id), member)),
  );
  return unread.length > 0
    ? { ...live, fields: new Map([...live.fields, ...unread.map((id) => [id, UNREAD] as const)]) }
    : live;
}

/** A member's key that is declared once holds for every member that has no value of its own. */
function wantedOnMembers(draft: Draft, declared: Declared, isMemberKey: SpreadDefinition["isMemberKey"]): Fields {
  const { memberConfig } = declared.resource.options ?? {};
  if (memberConfig) refuseUnlessClustered(draft, "memberConfig");
  const members = membersOf(draft.scene);
  if (!members && !memberConfig) return declared.wanted;

  const wanted = new Map<string, Value>();
  for (const [id, value] of declared.wanted) {
    const key = configKeyOf(id);
    const ids =
      members && key !== undefined && isMemberKey(key, draft) ? members.map(({ name }) => memberKey(id, name)) : [id];
    for (const each of ids) wanted.set(each, value);
  }
  for (const [member, config] of Object.entries(memberConfig ?? {})) {
    checkMember(draft, `memberConfig.${member}`, member);
    for (const [key, value] of Object.entries(config)) {
      wanted.set(configField(memberKey(key, member)), value);
      if (isMemberKey(key, draft) || !SHARED_KEYS.test(key)) continue;
      draft.scene.refuse(draft, {
        field: `memberConfig.${member}.${key}`,
        message: `On this cluster, ${key} is the same for every member.`,
        mend: "Move it to config.",
      });
    }
  }
  return wanted;
}

/**
 * A pending definition without a marker may be anyone's, and needs adopting. The exception is the declared one on a
 * cluster, where the first requests of a creation cannot carry the marker.
 */
function reviewLeftover(draft: Draft, { body, marker }: Live): void {
  const { declared, scene, kind } = draft;
  if (!declared) return;
  const known = [...declared.wanted].map(([id, value]) => {
    const resolution = scene.resolve(value);
    return [id, "value" in resolution ? (resolution.value as Value) : value] as const;
  });
  const { clustered } = scene.world.server;
  const isDeclaredOne =
    marker !== undefined || (clustered && agrees(body, unflatten(new Map(known)) as Body, kind.fields));
  declared.adopts = !isDeclaredOne;
  const foreign = clustered
    ? "The cluster has a pending definition of this name with other keys, which is withdrawn."
    : "The server has a pending definition of this name from another client, which is withdrawn.";
  draft.notes.push(isDeclaredOne ? "An earlier attempt left it unfinished." : foreign);
}

function refuseWhileMemberIsDown(draft: Draft): void {
  const offline = membersOf(draft.scene)?.filter(({ status }) => status === "Offline") ?? [];
  const [member] = [...offline.map(({ name }) => name), ...unreadMembers(draft.live?.body ?? {})];
  if (member === undefined) return;
  draft.scene.refuse(draft, {
    message: `The cluster member "${member}" is down, and a ${draft.kind.noun()} can be changed only on all members at once.`,
    mend: BRING_IT_BACK,
  });
}
