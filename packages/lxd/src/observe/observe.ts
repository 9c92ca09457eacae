import pLimit from "p-limit";
import { type Client, type Remotes, type RetryPolicy, retry, ServerError, type ServerInfo } from "../client/index.js";
import { keyOf } from "../model/address.js";
import { isHistory } from "../model/history.js";
import { isLease, type Lease, leaseOf } from "../model/lease.js";
import type { Live, Query, RunQuery, ServerState } from "../model/live.js";
import { damagedMarkersIn, type Marker, newerMarkersIn } from "../model/marker.js";
import { type Found, isSupported, type Listing, type Registry } from "../provider/kind.js";
import { hostedMarkers, isLedger, knownByMarker, liveOf } from "../provider/markers.js";

/** Reads every resource that the client may see. */
export async function observe(client: Client, kinds: Registry): Promise<Live[]> {
  const listing = listingOf(client, kinds);
  // Each list is read as it arrives, while the server is still working on the others.
  const lists = kinds.all.map(async (kind) => {
    const found = await listing.of(kind.name);
    if (kind.facts.markerHost) return { hosts: [], found };
    return { hosts: found.map(({ address, body }) => liveOf(kind, address, body)), found: [] };
  });
  const listed = await Promise.all(lists);
  const hosts = listed.flatMap(({ hosts }) => hosts);
  const hosted = withHostedMarkers(
    kinds,
    listed.flatMap(({ found }) => found),
    hosts.flatMap((host) => hostedMarkers(kinds, host)),
  );
  // A ledger is no resource, but the plan must learn of markers on it that cannot be read.
  const hasUnreadable = (host: Live): boolean => newerMarkersIn(host).length + damagedMarkersIn(host).length > 0;
  return [...hosts.filter((host) => !isLedger(host.address) || hasUnreadable(host)), ...hosted];
}

function listingOf(client: Client, kinds: Registry): Listing {
  const lists = new Map<string, Promise<readonly Found[]>>();
  const list = async (name: string): Promise<Found[]> => {
    const kind = kinds.get(name);
    return kind.api && isSupported(kind, client.server) ? kind.api.list(listing) : [];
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

function withHostedMarkers(kinds: Registry, found: readonly Found[], markers: readonly Marker[]): Live[] {
  const listed = new Set(found.map(({ address }) => keyOf(address)));
  const byPlace = new Map<string, Marker>();
  const unlisted: Live[] = [];
  for (const marker of markers) {
    const place = [marker.at, marker.unfinished?.movingTo].find((at) => at && listed.has(keyOf(at)));
    if (place) byPlace.set(keyOf(place), marker);
    else unlisted.push(knownByMarker(kinds.get(marker.at.kind), marker.at, marker));
  }
  return [
    ...found.map(({ address, body }) => liveOf(kinds.get(address.kind), address, body, byPlace.get(keyOf(address)))),
    ...unlisted,
  ];
}

/** A listing can fail while a deploy deletes what it lists. */
const LISTING_FAILED: RetryPolicy = { when: (error) => error instanceof ServerError, retries: 4, minTimeout: 40 };

const QUERIES_AT_ONCE = 16;

/** A server as it was listed, and the results of the queries that have been run on it since. */
export class Observation implements ServerState {
  readonly remote: string;
  readonly server: ServerInfo;
  readonly resources: readonly Live[];
  /** The profiles that are leases. They are no resources. */
  readonly leases: readonly Lease[];
  readonly histories: readonly Live[];
  readonly #results = new Map<string, unknown>();
  readonly #open = new Map<string, Query<unknown>>();

  constructor(
    readonly client: Client,
    readonly remotes: Remotes,
    listed: readonly Live[],
    readonly asset: ServerState["asset"],
  ) {
    this.remote = client.remote;
    this.server = client.server;
    this.resources = listed.filter(({ address }) => !isLease(address) && !isHistory(address));
    this.histories = listed.filter(({ address }) => isHistory(address));
    this.leases = listed.filter(({ address }) => isLease(address)).map(leaseOf);
  }

  /** The same server, listed anew. */
  async again(kinds: Registry): Promise<Observation> {
    const listed = await retry(LISTING_FAILED, () => observe(this.client, kinds));
    return new Observation(this.client, this.remotes, listed, this.asset);
  }

  /** The same listing, with other files for its assets. */
  withAssets(asset: ServerState["asset"]): Observation {
    return new Observation(this.client, this.remotes, [...this.resources, ...this.histories], asset);
  }

  readonly query: RunQuery = <Result>(query: Query<Result>) => {
    if (!this.#results.has(query.id)) this.#open.set(query.id, query);
    return this.#results.get(query.id) as Result | undefined;
  };

  /** Runs the open queries, and tells whether there were any. */
  async runQueries(): Promise<boolean> {
    const queries = [...this.#open.values()];
    this.#open.clear();
    await pLimit(QUERIES_AT_ONCE).map(queries, async (query) => {
      this.#results.set(query.id, await query.run(this.client, this.remotes));
    });
    return queries.length > 0;
  }
}

/** Runs a pure computation again until it needs no further query. */
export async function withQueries<Result>(
  observations: readonly Observation[],
  compute: () => Result,
): Promise<Result> {
  for (;;) {
    const result = compute();
    const fetched = await Promise.all(observations.map((observation) => observation.runQueries()));
    if (!fetched.includes(true)) return result;
  }
}
