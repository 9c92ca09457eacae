import { CATALOG } from "@lxdcdk/core/catalog";
import { isToken, type Reference, type Spec, splitList, type Value } from "@lxdcdk/core/manifest";
import { keyOf } from "../../model/address.js";
import { type Fields, NO_FIELDS, unflatten } from "../../model/fields.js";
import type { Marker } from "../../model/marker.js";
import { type Job, runSteps, type Step, type Steps } from "../../provider/job.js";
import { type Proposals, refuse, requireExtension } from "../../provider/proposal.js";
import { type DesiredResource, isDesired, type Resource, titlesOf } from "../../provider/resource.js";
import {
  createSteps,
  deleteSteps,
  postToCollection,
  type RestKind,
  restKind,
  updateSteps,
} from "../../provider/rest.js";
import { entriesAt, entriesIn, type ListEntry, normalizes } from "./entries.js";
import { lastingUsers } from "./network.js";

const ACL = "network-acl";
const DIRECTIONS = ["ingress", "egress"] as const;
const SIDES = ["source", "destination"];

// ACLs may name themselves and each other, yet the server takes only names that exist, and deletes none that is named.
// No order of whole ACLs satisfies that, so an ACL in such a cycle is first created empty, or first taken out of the rules.
export const acl: RestKind = restKind(CATALOG[ACL], {
  schema: { storedAs: normalizes(DIRECTIONS) },
  api: {
    // Each write has the server set the rules of all of a network's ACLs anew, so two at once could leave old ones in
    // force.
    write: (client, address, body, etag) =>
      client.locks.hold([ACL], () => client.write("PUT", acl.api.url(address), body, { etag })),
  },
  references: { of: subjectsOf },
  review: { desired: [refuseRenameInUse, requireStateless] },
  create: (resource) => [...createNamed(resource), createOrFill(createSteps(resource))],
  update: (resource) => [...createNamed(resource), ...updateSteps(resource)],
  delete: () => deleteSteps(leaveDeletedUsers),
});

export const addressSet = restKind(CATALOG["network-address-set"], {
  review: { desired: [refuseRenameInUse, requireRanges] },
});

function* refuseRenameInUse(resource: Resource): Proposals {
  const users = resource.action === "rename" ? lastingUsers(resource) : [];
  if (users.length === 0) return;
  yield refuse({
    field: "name",
    message: `The server cannot rename this ${resource.kind.noun()} while it is used by ${titlesOf(users)}.`,
    mend: "Keep its name, or declare a second one and move them to it.",
  });
}

function* requireStateless(resource: DesiredResource): Proposals {
  for (const direction of DIRECTIONS) {
    if (!entriesAt(resource.desired.fields, direction).some(({ action }) => action === "allow-stateless")) continue;
    yield* requireExtension(resource, "network_acl_stateless", direction, 'The action "allow-stateless"');
  }
}

function* requireRanges(resource: DesiredResource): Proposals {
  const addresses = [resource.desired.fields.get("addresses")].flat();
  if (!addresses.some((address) => typeof address === "string" && address.includes("-"))) return;
  yield* requireExtension(resource, "network_address_set_ip_ranges", "addresses", "A range in an address set");
}

/** Makes an empty ACL for each one that the rules name and that is yet to be created. */
function createNamed({ graph, address, after = NO_FIELDS }: Resource): Steps {
  const names = subjectsOf(unflatten(after)).filter(({ kind }) => kind === ACL);
  return [...new Set(names.map(({ name }) => graph.find({ ...address, name })))].map((named) => {
    if (named?.action !== "create" || !isDesired(named)) return undefined;
    const marker: Marker = { ...named.marker, unfinished: { create: true } };
    return (job) =>
      job.once(keyOf(named.address), async () => postToCollection(job.on(named), await job.bodyOf(NO_FIELDS, marker)));
  });
}

/** Another ACL's change may have created this one empty already. */
function createOrFill(create: Steps): Step {
  return async (job) => {
    const creator = await job.once(keyOf(job.resource.address), () => runSteps(job, create).then(() => job));
    if (creator !== job) await job.commit();
  };
}

/** Takes an ACL's name out of the ACLs that are deleted after it. */
async function leaveDeletedUsers(job: Job): Promise<void> {
  const { resource, address } = job;
  for (const user of resource.graph
    .users(resource)
    .filter(({ kind, action }) => kind.name === ACL && action === "delete")) {
    const rulesOf = (fields: Fields) =>
      DIRECTIONS.map((id) => ({ id, after: withoutSubject(entriesAt(fields, id), address.name) }));
    await job.modify(({ fields, marker }) => ({ writes: rulesOf(fields), marker }), user);
  }
}

/** The ACLs, address sets and peers that an ACL's rules name. */
function subjectsOf(spec: Spec): Reference[] {
  return DIRECTIONS.flatMap((direction) =>
    entriesIn(spec[direction]).flatMap((rule, index) =>
      SIDES.flatMap((side) =>
        splitList(knownText(rule[side])).flatMap(
          (subject) => referenceTo(subject, [direction, `${index}`, side]) ?? [],
        ),
      ),
    ),
  );
}

/** A value as text, with `?` in place of each deploy-time value, since no name can hold one. */
function knownText(value: Value | undefined): string {
  if (typeof value === "string") return value;
  return isToken(value) && value.$token === "join" ? value.parts.map(knownText).join("") : "?";
}

function referenceTo(subject: string, field: readonly string[]): Reference | undefined {
  const [, set, parent, peerName, name] = /^(?:\$([\w-]+)|@([^/?]+)\/([\w-]+)|([\w-]+))$/.exec(subject) ?? [];
  if (set !== undefined) return { kind: "network-address-set", name: set, field };
  if (peerName !== undefined) return { kind: "network-peer", parent, name: peerName, field };
  return name === undefined ? undefined : { kind: ACL, name, field };
}

/** Stored rules, less one subject. A rule that had no other goes too, since an empty list means every address. */
export function withoutSubject(rules: readonly ListEntry[], name: string): ListEntry[] {
  const narrowed = rules.flatMap((rule) => {
    const sides = SIDES.filter((side) => splitList(knownText(rule[side])).includes(name));
    const rest = sides.map((side) => [
      side,
      splitList(knownText(rule[side]))
        .filter((it) => it !== name)
        .join(","),
    ]);
    return rest.some(([, subjects]) => subjects === "") ? [] : [{ ...rule, ...Object.fromEntries(rest) }];
  });
  return [...new Map(narrowed.map((rule) => [JSON.stringify(rule), rule])).values()];
}
