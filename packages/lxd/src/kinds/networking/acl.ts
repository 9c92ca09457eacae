import { type Reference, type Spec, splitList } from "@lxdcdk/core/manifest";
import { defineKind } from "../define.js";
import { network } from "../network.js";
import { addressSet } from "./address-set.js";
import { entriesAt, entriesIn, normalises } from "./entries.js";
import { peer } from "./peer.js";
import { refuseRenameInUse, requireExtension } from "./refusals.js";

const ACL = "network-acl";
const DIRECTIONS = ["ingress", "egress"];

export const acl = defineKind({
  name: ACL,
  noun: "ACL",
  scope: "project",
  feature: network.feature,
  extensions: ["network_acl"],
  allProjectsExtension: "network_acls_all_projects",
  collection: () => ["network-acls"],
  movable: ["name"],
  fields: DIRECTIONS,
  storesAsGiven: true,
  storedAs: normalises(DIRECTIONS),
  references: subjectsOf,

  review(draft) {
    refuseRenameInUse(draft);
    for (const direction of DIRECTIONS) {
      if (!entriesAt(draft.declared?.wanted, direction).some(({ action }) => action === "allow-stateless")) continue;
      requireExtension(draft, "network_acl_stateless", direction, 'The action "allow-stateless"');
    }
  },
});

/** The ACLs, address sets and peers that the rules name. */
function subjectsOf(spec: Spec): Reference[] {
  return DIRECTIONS.flatMap((direction) =>
    entriesIn(spec[direction]).flatMap((rule, index) =>
      ["source", "destination"].flatMap((side) => {
        const subjects = rule[side];
        const field = [direction, String(index), side];
        return typeof subjects === "string" ? splitList(subjects).flatMap((it) => referenceTo(it, field) ?? []) : [];
      }),
    ),
  );
}

function referenceTo(subject: string, field: readonly string[]): Reference | undefined {
  if (subject.startsWith("$")) return { kind: addressSet.name, name: subject.slice(1), field };
  const [, parent, name] = /^@([^/]+)\/(.+)$/.exec(subject) ?? [];
  if (name !== undefined) return { kind: peer.name, parent, name, field };
  return /^[a-z\d-]+$/i.test(subject) ? { kind: ACL, name: subject, field } : undefined;
}
