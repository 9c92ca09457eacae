import { isIPv6, SocketAddress } from "node:net";
import { isToken, splitList, type Value } from "@lxdcdk/core/manifest";
import { type FieldId, type Fields, labelOf, orUnset, sameValue } from "../../model/fields.js";
import type { Live } from "../../model/live.js";
import type { Schema } from "../../provider/kind.js";

/** One item of a list such as an ACL's rules or a forward's ports. */
export type ListEntry = Readonly<Record<string, Value>>;

export function entriesIn(list: Value | undefined): ListEntry[] {
  return Array.isArray(list) ? list.filter(isListEntry) : [];
}

export function entriesAt(fields: Fields | undefined, id: FieldId): ListEntry[] {
  return entriesIn(fields?.get(id));
}

function isListEntry(value: unknown): value is ListEntry {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !isToken(value);
}

const COMMA_LISTS = ["source", "destination", "source_port", "destination_port", "listen_port", "target_port"];

/** A field as the servers store it: text trimmed, lists without spaces, addresses in their shortest form. */
function normalized(key: string, value: Value): Value {
  if (Array.isArray(value)) return value.map((item) => normalized(key, item));
  if (isListEntry(value)) {
    return withoutBlanks(Object.fromEntries(Object.entries(value).map(([name, it]) => [name, normalized(name, it)])));
  }
  if (typeof value !== "string") return value;
  if (COMMA_LISTS.includes(key)) return splitList(value).join(",");
  const text = value.trim();
  return key === "target_address" && isIPv6(text) ? new SocketAddress({ address: text, family: "ipv6" }).address : text;
}

/** The `storedAs` of a kind whose server normalizes these fields. */
export function normalizes(labels: readonly string[]): NonNullable<Schema["storedAs"]> {
  return (id, wanted, actual) => {
    const label = labelOf(id);
    return labels.includes(label) && sameValue(normalized(label, wanted), normalized(label, actual));
  };
}

function withoutBlanks(entry: ListEntry): ListEntry {
  return Object.fromEntries(Object.entries(entry).filter(([, value]) => orUnset(value) !== undefined));
}

/** Takes out the empty fields that the servers add to each entry, so that a plan shows only what differs. */
export function withPlainEntries(live: Live): Live {
  const plain = (value: Value): Value => (Array.isArray(value) ? entriesIn(value).map(withoutBlanks) : value);
  return { ...live, fields: new Map([...live.fields].map(([id, value]) => [id, plain(value)])) };
}
