import type { Value } from "@lxdcdk/core/manifest";
import { type Address, keyOf } from "../model/address.js";
import { type Body, configField, deviceField, orUnset } from "../model/fields.js";
import type { Live } from "../model/live.js";
import { isMarkerKey, MARKER_KEY, type Marker, ownMarker, parseMarker } from "../model/marker.js";
import { hostOf, isLedger, keyOnHost, within } from "./hosting.js";
import { KINDS } from "./index.js";
import type { Kind } from "./kind.js";

/** `hosted` is the marker of a kind that has no config of its own. */
export function liveOf(kind: Kind, address: Address, body: Body, hosted?: Marker): Live {
  const fields = new Map<string, Value>();
  const add = (id: string, value: unknown): void => {
    if (orUnset(value) !== undefined) fields.set(id, value as Value);
  };
  for (const name of ["description", ...kind.fields]) add(name, body[name]);
  for (const [key, value] of Object.entries(body.config ?? {})) if (!isMarkerKey(key)) add(configField(key), value);
  for (const [name, device] of Object.entries(body.devices ?? {})) {
    for (const [key, value] of Object.entries(device)) add(deviceField(name, key), value);
  }
  const marker = kind.markerHost ? hosted : ownMarker(body.config?.[MARKER_KEY], address);
  const live = { address, body, fields, marker };
  return kind.settle?.(live) ?? live;
}

/** A resource of which the server shows only the marker. */
export function knownByMarker(kind: Kind, address: Address, marker: Marker | undefined): Live {
  return { address, body: {}, fields: new Map(), marker, ...(kind.list && { gone: true }) };
}

/** The markers that a resource keeps for others, with their addresses brought up to date. */
export function hostedMarkers(host: Live): Marker[] {
  return Object.keys(host.body.config ?? {}).flatMap((key) => hostedMarker(host, key) ?? []);
}

export function hostedMarker(host: Live, key: string): Marker | undefined {
  if (key === MARKER_KEY || !isMarkerKey(key)) return undefined;
  const marker = parseMarker(host.body.config?.[key]);
  const kind = marker && KINDS.get(marker.at.kind);
  if (!kind?.markerHost || !marker || key !== keyOnHost(marker.at)) return undefined;
  if (kind.markerHost === "ledger") return isLedger(host.address) ? marker : undefined;
  // A copy of the parent carries these too. A renamed parent has its old address in its own marker until all are updated.
  const isOnItsParent = keyOf(hostOf(kind, marker.at)) === keyOf(host.marker?.at ?? host.address);
  return isOnItsParent ? { ...marker, at: within(host.address, marker.at) } : undefined;
}
