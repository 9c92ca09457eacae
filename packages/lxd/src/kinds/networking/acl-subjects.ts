import { isToken, type Reference, type Spec, splitList, type Value } from "@lxdcdk/core/manifest";
import { addressSet } from "./address-set.js";
import { type Entry, entriesIn } from "./entries.js";
import { peer } from "./peer.js";

export const ACL = "network-acl";
export const DIRECTIONS = ["ingress", "egress"];
const SIDES = ["source", "destination"];

/** The ACLs, address sets and peers that an ACL's rules name. */
export function subjectsOf(spec: Spec): Reference[] {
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

/** Text with a mark that no name can hold in place of each deploy-time value. */
function knownText(value: Value | undefined): string {
  if (typeof value === "string") return value;
  return isToken(value) && value.$token === "join" ? value.parts.map(knownText).join("") : "?";
}

function referenceTo(subject: string, field: readonly string[]): Reference | undefined {
  const [, set, parent, peerName, name] = /^(?:\$([\w-]+)|@([^/?]+)\/([\w-]+)|([\w-]+))$/.exec(subject) ?? [];
  if (set !== undefined) return { kind: addressSet.name, name: set, field };
  if (peerName !== undefined) return { kind: peer.name, parent, name: peerName, field };
  return name === undefined ? undefined : { kind: ACL, name, field };
}

/** Stored rules, less one subject. A rule that had no other goes too, since an empty list means every address. */
export function withoutSubject(rules: readonly Entry[], name: string): Entry[] {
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
