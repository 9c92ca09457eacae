import { createHash } from "node:crypto";

/** Where a resource is on one server. `project` is the one it really lives in. */
export interface Address {
  readonly kind: string;
  readonly project?: string;
  readonly pool?: string;
  /** Only where two cluster members can each hold a resource of this name. */
  readonly member?: string;
  readonly parent?: string;
  readonly name: string;
}

export const DEFAULT_PROJECT = "default";

/** A map key for an address. It leaves the member out, since references do not name one. */
export function keyOf({ kind, project = "", pool = "", parent = "", name }: Address): string {
  return `${kind}\0${project}\0${pool}\0${parent}\0${name}`;
}

/** The address of a resource once its parent is at `parent`. */
export function within(parent: Address, { kind, name, member }: Address): Address {
  return { ...(member !== undefined && { member }), ...parent, kind, parent: parent.name, name };
}

/** An address without a member stands for the resource on any member. */
export function sameAddress(one: Address, other: Address): boolean {
  return keyOf(one) === keyOf(other) && (!one.member || !other.member || one.member === other.member);
}

/** A short text that stands for these in a name, which could not hold them all. */
export function tagOf(...parts: string[]): string {
  return createHash("sha256").update(parts.join("\0")).digest("hex").slice(0, 12);
}
