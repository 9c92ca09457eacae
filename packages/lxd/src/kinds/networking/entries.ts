import { isIPv6, SocketAddress } from "node:net";
import { isToken, type Json, splitList, type Value } from "@lxdcdk/core/manifest";
import { type Fields, labelOf, orUnset, sameValue } from "../../model/fields.js";
import type { Live } from "../../model/live.js";

/** One item of a list such as an ACL's rules or a forward's ports. */
export type Entry = Readonly<Record<string, Value>>;

export function entriesIn(list: Value | undefined): Entry[] {
  return Array.isArray(list) ? list.filter(isEntry) : [];
}

export function entriesAt(fields: Fields | undefined, id: string): Entry[] {
  return entriesIn(fields?.get(id));
}

function isEntry(value: unknown): value is Entry {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !isToken(value);
}

const COMMA_LISTS = ["source", "destination", "source_port", "destination_port", "listen_port", "target_port"];

/** A field as the servers store it: text trimmed, lists without spaces, addresses in their shortest form. */
function normalised(key: string, value: Value): Value {
  if (Array.isArray(value)) return value.map((item) => normalised(key, item));
  if (isEntry(value)) {
    return withoutBlanks(Object.fromEntries(Object.entries(value).map(([name, it]) => [name, normalised(name, it)])));
  }
  if (typeof value !== "string") return value;
  if (COMMA_LISTS.includes(key)) return splitList(value).join(",");
  const text = value.trim();
  return key === "target_address" && isIPv6(text) ? new SocketAddress({ address: text, family: "ipv6" }).address : text;
}

/** The `storedAs` of a kind whose server normalises these fields. */
export function normalises(labels: readonly string[]): (id: string, wanted: Json, actual: Value) => boolean {
  return (id, wanted, actual) => {
    const label = labelOf(id);
    return labels.includes(label) && sameValue(normalised(label, wanted), normalised(label, actual));
  };
}

function withoutBlanks(entry: Entry): Entry {
  return Object.fromEntries(Object.entries(entry).filter(([, value]) => orUnset(value) !== undefined));
}

/** Takes out the empty fields that the servers add to each entry, so that a plan shows only what differs. */
export function withPlainEntries(live: Live): Live {
  const plain = (value: Value): Value => (Array.isArray(value) ? entriesIn(value).map(withoutBlanks) : value);
  return { ...live, fields: new Map([...live.fields].map(([id, value]) => [id, plain(value)])) };
}
