import type { Value } from "@lxdcdk/core/manifest";
import type { Client } from "../../client/index.js";
import type { Body } from "../../model/body.js";
import {
  configField,
  configKeyOf,
  type FieldId,
  idsIn,
  memberKey,
  NO_FIELDS,
  unflatten,
  withoutMember,
} from "../../model/fields.js";
import type { Live } from "../../model/live.js";
import { type Steps, useNewAddress } from "../job.js";
import type { Found } from "../kind.js";
import { isUnfinished } from "../listing.js";
import { type Proposals, refuse } from "../proposal.js";
import type { Desired, DesiredResource, Resource } from "../resource.js";
import type { RestKind } from "../rest.js";
import { agrees, createInTwoPhases, createOverPending } from "./creation.js";
import {
  BRING_IT_BACK,
  keysOf,
  listMembers,
  membersOf,
  refuseUnknownMember,
  refuseUnlessClustered,
  unreadMembers,
  withMemberKeys,
  writeMemberKeys,
} from "./members.js";

interface PerMember {
  /** Whether each cluster member has its own value for this key. */
  isMemberKey(key: string, resource: Resource): boolean;
  /** Whether a resource with this body is defined member by member. */
  hasMemberKeys(body: Body, project: string | undefined): boolean;
}

/** Stands for a declared value on a member that cannot be reached. */
const UNREAD = "(not read)";

/** The keys that are the same on all members. A newer server may keep any other key per member. */
const SHARED_KEYS = /^(user|volume|ipv[46]|dns|security|tunnel|raw)\./;

/** Extends a kind of which a cluster has one on every member, with some keys of its own on each. */
export function perMember(kind: RestKind, { isMemberKey, hasMemberKeys }: PerMember): RestKind {
  const { api, schema, review } = kind;
  // A tenant is not shown the config, and an interface of the host has none.
  const isPerMember = ({ address, body }: Found): boolean =>
    Boolean(body.config) && body.managed !== false && hasMemberKeys(body, address.project);

  async function addMemberKeys(client: Client, all: Found[]): Promise<Found[]> {
    if (!client.server.clustered || !all.some(isPerMember)) return all;
    const reachable = (await listMembers(client)).filter(({ status }) => status !== "Offline").map(({ name }) => name);
    return Promise.all(
      all.map(async (found) =>
        isPerMember(found) ? { ...found, body: await withMemberKeys(api, client, found, reachable) } : found,
      ),
    );
  }

  function create(resource: DesiredResource): Steps {
    const { graph, live, address, after = NO_FIELDS } = resource;
    if (!graph.server.clustered) return live?.gone ? [createOverPending(kind.create(resource))] : kind.create(resource);
    const byMember = hasMemberKeys(unflatten(after) as Body, address.project);
    return [useNewAddress, (job) => createInTwoPhases(job, resource, byMember)];
  }

  return {
    ...kind,
    schema: {
      ...schema,
      normalize,
      // A member that joins later brings its own values.
      inherited: ({ before = NO_FIELDS }) => ({
        source: "the member's own",
        fields: new Map([...before].filter(([id]) => id !== withoutMember(id) && schema.serverChooses(id))),
      }),
      storedAs: (id, wanted, actual, codeChanged, live) =>
        actual === UNREAD ? !codeChanged : (schema.storedAs?.(id, wanted, actual, codeChanged, live) ?? false),
      ignored: (manifest) =>
        [...(schema.ignored?.(manifest) ?? []), ...(manifest.lifecycle?.ignoreChanges ?? [])].flatMap((key) => [
          key,
          memberKey(key, "*"),
        ]),
    },
    review: {
      ...review,
      prepare: (resource) => expandMemberKeys(resource, resource.desired, isMemberKey),
      desired: [...(review?.desired ?? []), reviewPending],
      final: [...(review?.final ?? []), refuseWhileMemberIsDown],
    },
    api: {
      ...api,
      list: async (listing) => addMemberKeys(listing.client, await api.list(listing)),
      async read(client, address) {
        const current = await api.read(client, address);
        const [found] = current ? await addMemberKeys(client, [{ address, body: current.value }]) : [];
        return current && found && { ...current, value: found.body };
      },
      async write(client, address, body, etag) {
        if (!client.server.clustered) return api.write(client, address, body, etag);
        // The marker goes last, so that it never records a change that a member has not had.
        await writeMemberKeys(api, client, address, body);
        const { members: _, ...rest } = body;
        await api.write(client, address, { ...rest, config: keysOf(body.config) }, etag);
      },
    },
    create,
    replace: (resource) => [...kind.delete(resource), ...create(resource)],
  };
}

function normalize(live: Live): Live {
  const { body, marker } = live;
  if (body.status === "Pending" || (isUnfinished(body) && marker?.unfinished?.create)) return { ...live, gone: true };
  const unread = idsIn(marker?.declared).filter((id) =>
    unreadMembers(body).some((member) => id === memberKey(withoutMember(id), member)),
  );
  return unread.length > 0
    ? { ...live, fields: new Map([...live.fields, ...unread.map((id) => [id, UNREAD] as const)]) }
    : live;
}

/** A per-member key that is declared once holds for every member that has no value of its own. */
function* expandMemberKeys(resource: Resource, desired: Desired, isMemberKey: PerMember["isMemberKey"]): Proposals {
  const { memberConfig } = desired.manifest.options ?? {};
  if (memberConfig) yield* refuseUnlessClustered(resource, "memberConfig");
  const members = membersOf(resource.graph);
  if (!members && !memberConfig) return;
  const fields = new Map<FieldId, Value>();
  for (const [id, value] of desired.fields) {
    const key = configKeyOf(id);
    const isSplit = members && key !== undefined && isMemberKey(key, resource);
    for (const each of isSplit ? members.map(({ name }) => memberKey(id, name)) : [id]) fields.set(each, value);
  }
  for (const [member, config] of Object.entries(memberConfig ?? {})) {
    yield* refuseUnknownMember(resource, `memberConfig.${member}`, member);
    for (const [key, value] of Object.entries(config)) {
      fields.set(configField(memberKey(key, member)), value);
      if (isMemberKey(key, resource) || !SHARED_KEYS.test(key)) continue;
      const message = `On this cluster, ${key} is the same for every member.`;
      yield refuse({ field: `memberConfig.${member}.${key}`, message, mend: "Move it to config." });
    }
  }
  yield { desired: { fields } };
}

/**
 * A pending definition without a marker may be anyone's, and needs adopting. The exception is the desired one on a
 * cluster, where the first requests of a creation cannot carry the marker.
 */
function* reviewPending({ action, live, desired, graph, kind }: DesiredResource): Proposals {
  if (action !== "create" || !live?.gone) return;
  const known = [...desired.fields].map(([id, value]) => {
    const resolution = graph.resolve(value);
    return [id, "value" in resolution ? (resolution.value as Value) : value] as const;
  });
  const { clustered } = graph.server;
  const isOurs = live.marker !== undefined || (clustered && agrees(live.body, unflatten(new Map(known)) as Body, kind));
  const foreign = clustered
    ? "The cluster has a pending definition of this name with other keys, which is withdrawn."
    : "The server has a pending definition of this name from another client, which is withdrawn.";
  yield { desired: { adopts: !isOurs }, note: isOurs ? "An earlier attempt left it unfinished." : foreign };
}

function* refuseWhileMemberIsDown({ graph, live, kind }: Resource): Proposals {
  const offline = membersOf(graph)?.filter(({ status }) => status === "Offline") ?? [];
  const [member] = [...offline.map(({ name }) => name), ...unreadMembers(live?.body ?? {})];
  if (member === undefined) return;
  yield refuse({
    message: `The cluster member "${member}" is down, and a ${kind.noun()} can be changed only on all members at once.`,
    mend: BRING_IT_BACK,
  });
}
