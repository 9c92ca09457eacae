import type { Value } from "@lxdcdk/core/manifest";
import type { Client } from "../client/index.js";
import type { FieldId, Fields } from "../model/fields.js";
import type { Found } from "../provider/kind.js";
import type { Resource } from "../provider/resource.js";
import type { Reader } from "./reader.js";
import type { Props } from "./syntax.js";

/** How resources of one kind are written as constructs. */
export interface Form {
  /** The class. */
  readonly construct: string | ((resource: Resource) => string);
  /** Its typed properties. `name`, `project`, `description` and what is left of `config` are added. */
  props(reader: Reader): Props;
  /** The construct takes no `name`, or needs none. */
  readonly nameless?: true;
  /** Whether a value stays out of the code, as one does that the server would fill in by itself. */
  isUnsaid?(label: string, value: Value, resource: Resource): boolean;
  /** A field's value as it was given, where the server has rewritten it. */
  asGiven?(id: FieldId, fields: Fields): Value | undefined;
  /** Whether this is nobody's work, and is passed over without a word. */
  isNoise?(resource: Resource): boolean;
  /** Why this one cannot be declared. It completes "It is left out, because …". */
  obstacle?(resource: Resource, remotes: ImageRemotes): string | undefined;
  /** Those that a kind's list leaves out while no stack owns them. `chosen` is what is imported so far. */
  unlisted?(client: Client, chosen: readonly Resource[]): Promise<Found[]>;
}

/** Gives the name of the remote that has this address. */
export type ImageRemotes = (address: string) => string | undefined;

/** The `isUnsaid` of a kind with fixed defaults. */
export function defaults(values: Readonly<Record<string, string>>): (label: string, value: Value) => boolean {
  return (label, value) => values[label] === value;
}

/** The `obstacle` of a kind whose construct refuses some characters that a server may take. */
export function namesWithout(characters: RegExp): (resource: Resource) => string | undefined {
  return ({ address }) => {
    const [found] = characters.exec(address.name) ?? [];
    return found && `a name with ${JSON.stringify(found)} in it cannot be declared`;
  };
}
