import type { Client } from "../client/index.js";
import { isLedger } from "../kinds/hosting.js";
import { isSupported, KINDS, kindOf } from "../kinds/index.js";
import type { Found, Listing } from "../kinds/kind.js";
import { hostedMarkers, knownByMarker, liveOf } from "../kinds/live.js";
import { keyOf } from "../model/address.js";
import type { Live } from "../model/live.js";
import { damagedMarkersIn, type Marker, newerMarkersIn } from "../model/marker.js";

/** Reads every resource that the client may see. */
export async function observe(client: Client): Promise<Live[]> {
  const listing = listingOf(client);
  const found = (await Promise.all([...KINDS.keys()].map(listing.of))).flat();
  const keepsOwnMarker = ({ address }: Found): boolean => !kindOf(address.kind).markerHost;
  const hosts = found.filter(keepsOwnMarker).map(({ address, body }) => liveOf(kindOf(address.kind), address, body));
  const hosted = withHostedMarkers(
    found.filter((each) => !keepsOwnMarker(each)),
    hosts.flatMap(hostedMarkers),
  );
  // A ledger is no resource, but the plan must learn of markers on it that cannot be read.
  const hasUnreadable = (host: Live): boolean => newerMarkersIn(host).length + damagedMarkersIn(host).length > 0;
  return [...hosts.filter((host) => !isLedger(host.address) || hasUnreadable(host)), ...hosted];
}

function listingOf(client: Client): Listing {
  const lists = new Map<string, Promise<readonly Found[]>>();
  const list = async (name: string): Promise<Found[]> => {
    const kind = kindOf(name);
    return kind.list && isSupported(kind, client.server) ? kind.list(listing) : [];
  };
  const listing: Listing = {
    client,
    of(name) {
      if (!lists.has(name)) lists.set(name, list(name));
      return lists.get(name) as Promise<readonly Found[]>;
    },
  };
  return listing;
}

function withHostedMarkers(found: readonly Found[], markers: readonly Marker[]): Live[] {
  const listed = new Set(found.map(({ address }) => keyOf(address)));
  const byPlace = new Map<string, Marker>();
  const unlisted: Live[] = [];
  for (const marker of markers) {
    const place = [marker.at, marker.unfinished?.movingTo].find((at) => at && listed.has(keyOf(at)));
    if (place) byPlace.set(keyOf(place), marker);
    else unlisted.push(knownByMarker(kindOf(marker.at.kind), marker.at, marker));
  }
  return [
    ...found.map(({ address, body }) => liveOf(kindOf(address.kind), address, body, byPlace.get(keyOf(address)))),
    ...unlisted,
  ];
}
