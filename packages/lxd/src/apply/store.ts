import { LxdcdkError } from "@lxdcdk/core/manifest";
import { apiPath, type Client, retry, ServerError } from "../client/index.js";
import type { Leases } from "../lease/leases.js";
import { type Address, keyOf, within } from "../model/address.js";
import type { FieldWrite } from "../model/fields.js";
import type { Live } from "../model/live.js";
import { MARKER_KEY, type Marker } from "../model/marker.js";
import type { Observation } from "../observe/observe.js";
import { survey } from "../plan/context.js";
import { apiOf, type Registry } from "../provider/kind.js";
import {
  hostedMarker,
  hostedMarkers,
  hostOf,
  isLedger,
  keyOnHost,
  knownByMarker,
  liveOf,
} from "../provider/markers.js";
import type { Graph, Resource } from "../provider/resource.js";
import { CONTENDED, markerWrite, requestFor, rewritten } from "../provider/writes.js";

const LEDGER_DESCRIPTION = "Where lxdcdk records what it owns. No instance uses it.";

interface Stored {
  readonly live: Live;
  readonly etag: string | undefined;
  /** False where only a hosted marker could be there. */
  readonly exists: boolean;
}

/** Reads and writes one server's resources during a deploy, together with their markers, wherever those are kept. */
export class Store {
  /** The results of `Job.once`, by key. */
  readonly onceResults = new Map<string, Promise<unknown>>();
  /** The resources whose edits have been written. */
  readonly committed = new Set<Resource>();
  /** It starts no write once the run has lost its lease. */
  readonly client: Client;
  readonly #atNewAddress = new Set<Resource>();
  /** The writes that wait for each host. */
  readonly #batches = new Map<string, { readonly writes: FieldWrite[]; readonly written: Promise<void> }>();
  #nextListing: Promise<Graph> | undefined;

  constructor(
    readonly observation: Observation,
    private readonly kinds: Registry,
    readonly leases?: Leases,
  ) {
    this.client = leases ? observation.client.guardedBy(leases.confirm) : observation.client;
  }

  /** A listing that starts after this call. Jobs that ask while one is under way share the next. */
  observe(): Promise<Graph> {
    this.#nextListing ??= this.client.locks.hold([this], async () => {
      this.#nextListing = undefined;
      return survey(await this.observation.again(this.kinds), this.kinds);
    });
    return this.#nextListing;
  }

  /** Where a resource is at this moment of the deploy. */
  addressOf(resource: Resource): Address {
    if (!resource.live || this.#atNewAddress.has(resource)) return resource.address;
    const parent = resource.graph.parentOf(resource);
    return parent ? within(this.addressOf(parent), resource.live.address) : resource.live.address;
  }

  useNewAddress(resource: Resource): void {
    this.#atNewAddress.add(resource);
  }

  /** This deploy has made or moved the resource, so what the plan saw of it is out of date. */
  isAtNewAddress(resource: Resource): boolean {
    return this.#atNewAddress.has(resource);
  }

  async read(resource: Resource): Promise<Stored> {
    const { kind } = resource;
    const address = this.addressOf(resource);
    const [stored, marker] = await Promise.all([
      kind.api?.read(this.client, address),
      kind.facts.markerHost && this.#hostedMarkerOf(resource),
    ]);
    if (stored) return { live: liveOf(kind, address, stored.value, marker), etag: stored.etag, exists: true };
    return { live: knownByMarker(kind, address, marker), etag: undefined, exists: !kind.api && marker !== undefined };
  }

  /** Writes fields and the marker. No request is sent if the server has those values already. */
  async write(
    resource: Resource,
    { live, etag }: Stored,
    writes: FieldWrite[],
    marker: Marker | undefined,
  ): Promise<void> {
    const { kind } = resource;
    const own = kind.facts.markerHost
      ? writes
      : [...this.#readdressed(live, marker), ...writes, markerWrite(MARKER_KEY, marker)];
    const body = kind.api && rewritten(live.body, own);
    if (body) await requestFor(apiOf(kind), own)(this.client, live.address, body, etag);
    if (kind.facts.markerHost) await this.writeHostedMarker(resource, marker);
  }

  async writeHostedMarker(resource: Resource, marker: Marker | undefined): Promise<void> {
    const { kind, live } = resource;
    const address = this.addressOf(resource);
    const key = marker && keyOnHost(resource.kind, marker.at);
    const stale = this.#keysOf(resource).flatMap((each) => (each === key ? [] : markerWrite(each, undefined)));
    await this.#writeToHost(hostOf(kind, address), key ? [...stale, markerWrite(key, marker)] : stale);
    // A snapshot that has moved to another project with its parent has left its marker in the former project's ledger.
    if (kind.facts.markerHost === "ledger" && live && live.address.project !== address.project)
      await this.#writeToHost(hostOf(kind, live.address), stale);
  }

  async #hostedMarkerOf(resource: Resource): Promise<Marker | undefined> {
    const address = hostOf(resource.kind, this.addressOf(resource));
    const kind = this.kinds.get(address.kind);
    const stored = await apiOf(kind).read(this.client, address);
    const host = stored && liveOf(kind, address, stored.value);
    return host && this.#keysOf(resource).flatMap((key) => hostedMarker(this.kinds, host, key) ?? [])[0];
  }

  /** During a rename, the marker is under the key of either name. */
  #keysOf(resource: Resource): string[] {
    const { live } = resource;
    return [
      ...new Set(
        [this.addressOf(resource), live?.address, live?.marker?.at].flatMap((at) =>
          at ? keyOnHost(resource.kind, at) : [],
        ),
      ),
    ];
  }

  /** The markers that a resource hosts name its address, so they change in the same write as its own. */
  #readdressed(host: Live, marker: Marker | undefined): FieldWrite[] {
    if (!host.marker || keyOf(host.marker.at) === keyOf(marker?.at ?? host.address)) return [];
    const { kinds } = this;
    return hostedMarkers(kinds, host).map((each) => markerWrite(keyOnHost(kinds.get(each.at.kind), each.at), each));
  }

  /** Markers that arrive while their host is being written share the next request. */
  #writeToHost(host: Address, writes: FieldWrite[]): Promise<void> {
    const key = `markers on ${keyOf(host)}`;
    const batch = this.#batches.get(key);
    if (batch) {
      batch.writes.push(...writes);
      return batch.written;
    }
    // Projects that share their profiles also share a ledger, so the ledgers of a server are written in turn.
    const written = this.client.locks.hold([isLedger(host) ? "ledgers" : key], () => {
      this.#batches.delete(key);
      const lastOfEach = [...new Map(writes.map((write) => [write.id, write])).values()];
      return retry(CONTENDED, () => this.#sendToHost(host, lastOfEach));
    });
    this.#batches.set(key, { writes, written });
    return written;
  }

  /** Writes markers to their host. A ledger is created for its first marker, and deleted with its last. */
  async #sendToHost(host: Address, writes: readonly FieldWrite[]): Promise<void> {
    const [{ client }, api] = [this, apiOf(this.kinds.get(host.kind))];
    const stored = await api.read(client, host);
    const body = rewritten(stored?.value ?? {}, writes);
    if (!body) return;
    if (!stored) {
      if (!isLedger(host)) throw new LxdcdkError(`The ${host.kind} "${host.name}" that it is in has been deleted.`);
      const list = apiPath(api.collection(host), { project: host.project });
      const ledger = { ...body, name: host.name, description: LEDGER_DESCRIPTION };
      return client.write<void>("POST", list, ledger).catch(async (error: unknown) => {
        // Another stack may have created it first.
        if (!(error instanceof ServerError && (await api.read(client, host)))) throw error;
        await this.#sendToHost(host, writes);
      });
    }
    const isEmptyLedger = isLedger(host) && Object.keys({ ...body.config, ...body.devices }).length === 0;
    if (isEmptyLedger) return client.write("DELETE", api.url(host));
    await requestFor(api, writes)(client, host, body, stored.etag);
    // Other stacks write the ledger too, and the server accepts two writes with one ETag if they arrive together.
    if (isLedger(host)) await this.#sendToHost(host, writes);
  }
}
