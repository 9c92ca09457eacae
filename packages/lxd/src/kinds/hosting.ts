import { type Address, DEFAULT_PROJECT } from "../model/address.js";
import { hostedMarkerKey } from "../model/marker.js";
import { kindOf } from "./index.js";
import type { Kind } from "./kind.js";
import { profile } from "./profile/index.js";

// A kind that has no config keeps its markers in the config of another resource, their host.

const LEDGER = "lxdcdk-ledger";
export const LEDGER_DESCRIPTION = "Where lxdcdk records what it owns. No instance uses it.";

export function isLedger({ kind, name }: Address): boolean {
  return kind === profile.name && name === LEDGER;
}

export function hostOf(kind: Kind, { parent = "", ...address }: Address): Address {
  if (kind.markerHost === "parent") return { ...address, kind: kind.parentKind ?? "", name: parent };
  return { kind: profile.name, project: address.project ?? DEFAULT_PROJECT, name: LEDGER };
}

/** The config key of a hosted marker. On a parent it does not depend on where the parent is, since that may move. */
export function keyOnHost(address: Address): string {
  const { kind, name } = address;
  return hostedMarkerKey(kindOf(kind).markerHost === "parent" ? { kind, name } : address);
}

/** The address of a resource once its parent is at `parent`. */
export function within(parent: Address, { kind, name, member }: Address): Address {
  return { ...(member !== undefined && { member }), ...parent, kind, parent: parent.name, name };
}
