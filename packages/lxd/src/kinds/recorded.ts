import type { Address } from "../model/address.js";
import { isMarkerKey, MARKER_KEY, parseMarker } from "../model/marker.js";
import type { Listing } from "./kind.js";

/** The addresses of the resources of a kind that the ledgers know, whichever stack owns them. */
export async function recordedAddresses(listing: Listing, kind: string): Promise<Address[]> {
  const profiles = await listing.of("profile");
  return profiles
    .flatMap(({ body }) => Object.entries(body.config ?? {}))
    .flatMap(([key, stored]) => (key !== MARKER_KEY && isMarkerKey(key) && parseMarker(stored)) || [])
    .flatMap(({ at, unfinished }) => [at, unfinished?.movingTo ?? []].flat())
    .filter((address) => address.kind === kind);
}
