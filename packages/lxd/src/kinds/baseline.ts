import type { Json, Value } from "@lxdcdk/core/manifest";
import { configKeyOf, type Fields } from "../model/fields.js";
import { type Marker, SECRET } from "../model/marker.js";

const LONGEST_RECORDED = 1024;

/** Keys that belong to the server, on every kind. */
export function isServersOwn(id: string): boolean {
  return /^(volatile|image)\./.test(configKeyOf(id) ?? "");
}

export function looksLikeCredential(id: string): boolean {
  return /pass(word|wd|phrase)|secret|token|credential|(api|private|access|client)[._-]?key/i.test(id);
}

/** What is on a resource without having been declared. `former` is the marker of its previous owner. */
export function baselineOf(live: Fields, wanted: Fields, former?: Marker): Marker["baseline"] {
  const entries = [...live]
    .filter(([id]) => !wanted.has(id) && !isServersOwn(id))
    .map(([id, value]) => [id, former?.declared[id] === SECRET ? null : recordable(id, value)]);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

// Guests can read the marker, and long values are mostly user-data, which often holds credentials.
function recordable(id: string, value: Value): Json {
  return looksLikeCredential(id) || JSON.stringify(value).length > LONGEST_RECORDED ? null : (value as Json);
}
