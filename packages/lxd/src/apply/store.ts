import type { Client } from "../client/index.js";
import type { Draft } from "../kinds/draft.js";
import { hostOf, keyOnHost, within } from "../kinds/hosting.js";
import { kindOf } from "../kinds/index.js";
import { hostedMarker, hostedMarkers, knownByMarker, liveOf } from "../kinds/live.js";
import { type Address, keyOf } from "../model/address.js";
import type { Live } from "../model/live.js";
import { MARKER_KEY, type Marker } from "../model/marker.js";
import { Hosts } from "./hosts.js";
import { type FieldWrite, markerWrite, rewritten } from "./rewrite.js";

export interface Stored {
  readonly live: Live;
  readonly etag: string | undefined;
  /** False where only a hosted marker could be there. */
  readonly exists: boolean;
}

/** Reads and writes one server's resources together with their markers, wherever those are kept. */
export class Store {
  readonly #hosts: Hosts;
  readonly #arrived = new Set<Draft>();

  constructor(private readonly client: Client) {
    this.#hosts = new Hosts(client);
  }

  /** Where a resource is at this moment of the deploy. */
  addressOf(draft: Draft): Address {
    if (!draft.live || this.#arrived.has(draft)) return draft.address;
    const parent = draft.scene.parentOf(draft);
    return parent ? within(this.addressOf(parent), draft.live.address) : draft.live.address;
  }

  arrived(draft: Draft): void {
    this.#arrived.add(draft);
  }

  /** This deploy has made or moved the resource, so what the plan saw of it is out of date. */
  hasArrived(draft: Draft): boolean {
    return this.#arrived.has(draft);
  }

  async read(draft: Draft): Promise<Stored> {
    const { kind } = draft;
    const address = this.addressOf(draft);
    const [stored, marker] = await Promise.all([
      kind.list ? kind.read(this.client, address) : undefined,
      kind.markerHost && this.#hostedMarkerOf(draft),
    ]);
    if (stored) return { live: liveOf(kind, address, stored.value, marker), etag: stored.etag, exists: true };
    return { live: knownByMarker(kind, address, marker), etag: undefined, exists: !kind.list && marker !== undefined };
  }

  /** Sends nothing that the server has already. */
  async write(draft: Draft, { live, etag }: Stored, writes: FieldWrite[], marker: Marker | undefined): Promise<void> {
    const { kind } = draft;
    const own = kind.markerHost ? [] : [...reanchored(live, marker), ...writes, markerWrite(MARKER_KEY, marker)];
    const body = kind.list && rewritten(live.body, kind.markerHost ? writes : own);
    if (body) await kind.write(this.client, live.address, body, etag);
    if (kind.markerHost) await this.writeHostedMarker(draft, marker);
  }

  writeHostedMarker(draft: Draft, marker: Marker | undefined): Promise<void> {
    const address = this.addressOf(draft);
    const key = marker && keyOnHost(marker.at);
    const stale = this.#keysOf(draft).flatMap((each) => (each === key ? [] : markerWrite(each, undefined)));
    return this.#hosts.write(hostOf(draft.kind, address), key ? [...stale, markerWrite(key, marker)] : stale);
  }

  async #hostedMarkerOf(draft: Draft): Promise<Marker | undefined> {
    const address = hostOf(draft.kind, this.addressOf(draft));
    const kind = kindOf(address.kind);
    const stored = await kind.read(this.client, address);
    const host = stored && liveOf(kind, address, stored.value);
    return host && this.#keysOf(draft).flatMap((key) => hostedMarker(host, key) ?? [])[0];
  }

  /** During a rename, the marker is under the key of either name. */
  #keysOf(draft: Draft): string[] {
    const { live } = draft;
    return [
      ...new Set([this.addressOf(draft), live?.address, live?.marker?.at].flatMap((at) => (at ? keyOnHost(at) : []))),
    ];
  }
}

/** The markers that a resource hosts name its address, so they change in the same write as its own. */
function reanchored(host: Live, marker: Marker | undefined): FieldWrite[] {
  if (!host.marker || keyOf(host.marker.at) === keyOf(marker?.at ?? host.address)) return [];
  return hostedMarkers(host).map((hosted) => markerWrite(keyOnHost(hosted.at), hosted));
}
