import type { Value } from "@lxdcdk/core/manifest";
import { type Address, DEFAULT_PROJECT, keyOf, within } from "../model/address.js";
import type { Body } from "../model/body.js";
import { configField, deviceField, type FieldId, idsIn, orUnset } from "../model/fields.js";
import type { Live } from "../model/live.js";
import {
  hostedMarkerKey,
  isKeptAt,
  isMarkerKey,
  MARKER_KEY,
  type Marker,
  ownMarker,
  parseMarker,
} from "../model/marker.js";
import type { Kind, Listing, Registry } from "./kind.js";

// Reading markers. A kind that has no config keeps its markers in the config of another resource, their host.

const LEDGER = { kind: "profile", name: "lxdcdk-ledger" };

/** The ledger is a profile that only hosts markers. */
export function isLedger({ kind, name }: Address): boolean {
  return kind === LEDGER.kind && name === LEDGER.name;
}

export function ledgerIn(project = DEFAULT_PROJECT): Address {
  return { ...LEDGER, project };
}

export function hostOf({ facts }: Kind, { parent = "", ...address }: Address): Address {
  if (facts.markerHost === "parent") return { ...address, kind: facts.parentKind ?? "", name: parent };
  return ledgerIn(address.project);
}

/** The config key of a hosted marker. On a parent it does not depend on where the parent is, since that may move. */
export function keyOnHost({ facts }: Kind, address: Address): string {
  return hostedMarkerKey(facts.markerHost === "parent" ? { kind: address.kind, name: address.name } : address);
}

/** The parts of a body that are compared key by key, or that only say where it is and what uses it. */
const NO_FIELD = ["config", "devices", "name", "project", "used_by", "access_entitlements"];

/** `hosted` is the marker of a kind that has no config of its own. */
export function liveOf(kind: Kind, address: Address, body: Body, hosted?: Marker): Live {
  const fields = new Map<FieldId, Value>();
  const add = (id: FieldId, value: unknown): void => {
    if (orUnset(value) !== undefined) fields.set(id, value as Value);
  };
  const { fields: named = [], hasOpenFields } = kind.facts;
  const open = hasOpenFields ? idsIn(body).filter((name) => !NO_FIELD.includes(name)) : [];
  for (const name of ["description" as const, ...named, ...open]) add(name, body[name]);
  for (const key in body.config) if (!isMarkerKey(key)) add(configField(key), body.config[key]);
  for (const [name, device] of Object.entries(body.devices ?? {})) {
    for (const [key, value] of Object.entries(device)) add(deviceField(name, key), value);
  }
  const marker = kind.facts.markerHost ? hosted : ownMarker(body.config?.[MARKER_KEY], address);
  const live = { address, body, fields, marker };
  return kind.schema.normalize?.(live) ?? live;
}

/** A resource of which the server shows only the marker. */
export function knownByMarker(kind: Kind, address: Address, marker: Marker | undefined): Live {
  return { address, body: {}, fields: new Map(), marker, ...(kind.api && { gone: true }) };
}

/** The markers that a resource keeps for others, with their addresses brought up to date. */
export function hostedMarkers(kinds: Registry, host: Live): Marker[] {
  const keys = Object.keys(host.body.config ?? {});
  return keys.map((key) => hostedMarker(kinds, host, key)).filter((marker) => marker !== undefined);
}

export function hostedMarker(kinds: Registry, host: Live, key: string): Marker | undefined {
  if (key === MARKER_KEY || !isMarkerKey(key)) return undefined;
  const marker = parseMarker(host.body.config?.[key]);
  const kind = marker && kinds.find(marker.at.kind);
  if (!kind?.facts.markerHost || !marker || key !== keyOnHost(kind, marker.at)) return undefined;
  if (kind.facts.markerHost === "ledger") return isLedger(host.address) ? marker : undefined;
  // A copy of the parent carries these too. A renamed parent has its old address in its own marker until all are updated.
  const isOnItsParent = keyOf(hostOf(kind, marker.at)) === keyOf(host.marker?.at ?? host.address);
  return isOnItsParent ? { ...marker, at: within(host.address, marker.at) } : undefined;
}

/** The markers of what was in an instance at the address that its own marker names, as an archive or a snapshot has them. */
export function formerContentsOf(kinds: Registry, former: Live): Marker[] {
  const { marker } = former;
  if (!marker) return [];
  const at = { ...marker.at, name: isKeptAt(former.address, marker) ? (marker.kept?.from ?? "") : marker.at.name };
  return hostedMarkers(kinds, { ...former, marker: { ...marker, at } });
}

/** The addresses of the resources of a kind that the ledgers know, whichever stack owns them. */
export async function recordedAddresses(listing: Listing, kind: string): Promise<Address[]> {
  const profiles = await listing.of("profile");
  return profiles.flatMap(({ body }) => addressesRecordedIn(body)).filter((address) => address.kind === kind);
}

export function addressesRecordedIn(ledger: Body): Address[] {
  return Object.entries(ledger.config ?? {})
    .flatMap(([key, stored]) => (key !== MARKER_KEY && isMarkerKey(key) && parseMarker(stored)) || [])
    .flatMap(({ at, unfinished }) => [at, unfinished?.movingTo ?? []].flat());
}
