import type { Problem, Value } from "@lxdcdk/core/manifest";
import type { Address } from "../model/address.js";
import { groupBy } from "../model/collections.js";
import { configKeyOf, deviceOf, type FieldId, type Fields, pathOf, withoutMember } from "../model/fields.js";
import type { Resource } from "../provider/resource.js";
import type { ImageRemotes } from "./form.js";
import { Keys } from "./keys.js";
import type { Code, Expression, Props } from "./syntax.js";

/** What a reader needs from the program that its construct is part of. */
export interface Writer {
  readonly remotes: ImageRemotes;
  /** The variable of a resource that has been declared further up. */
  variableOf(resource: Resource | undefined): Code | undefined;
  /** A call such as `Volume.fromName(…)`, whose subject is then imported. */
  call(subject: string, method: string, ...values: Expression[]): Code;
  conceal(field: string, key: string, value: string): Expression | undefined;
  notice(diagnostic: Problem): void;
}

type Place = Partial<Pick<Address, "project" | "pool">>;

/** The type of each field that an entry of a list can have. `undefined` leaves a default unsaid. */
export type EntryFields = Readonly<Record<string, (value: never) => Expression | undefined>>;

/** The fields of one resource, which its form takes out one by one. */
export class Reader {
  readonly address: Address;
  readonly config: Keys;
  readonly devices: ReadonlyMap<string, Keys>;
  /** The keys that differ between the members of a cluster. */
  readonly members: ReadonlyMap<string, Keys>;
  /** The top-level fields that have not been taken. */
  readonly left: Map<FieldId, Value>;

  constructor(
    readonly resource: Resource,
    fields: Fields,
    readonly writer: Writer,
  ) {
    const keysOf = (ids: readonly FieldId[], keyOf: (id: FieldId) => string, prefix = ""): Keys =>
      new Keys(new Map(ids.map((id) => [keyOf(id), String(fields.get(id))])), (key, value) =>
        writer.conceal(prefix + key, key, value),
      );
    const lastOf = (id: FieldId): string => pathOf(id).at(-1) ?? "";
    const ids = [...fields.keys()].sort();
    const isPerMember = resource.live?.body.members !== undefined && !resource.kind.facts.fields?.includes("members");
    const byMember = groupBy(ids.filter(configKeyOf), (id) =>
      isPerMember ? id.slice(withoutMember(id).length + 1) : "",
    );
    const byDevice = groupBy(ids.filter(deviceOf), (id) => deviceOf(id) ?? "");

    this.address = resource.address;
    this.config = keysOf(byMember.get("") ?? [], lastOf);
    byMember.delete("");
    this.members = new Map(
      [...byMember].map(([name, own]) => [
        name,
        keysOf(own, (id) => lastOf(withoutMember(id)), `memberConfig.${name}.`),
      ]),
    );
    this.devices = new Map([...byDevice].map(([name, own]) => [name, keysOf(own, lastOf, `devices.${name}.`)]));
    this.left = new Map([...fields].filter(([id]) => pathOf(id).length === 1));
  }

  /** Takes a top-level field. */
  field<Type extends Expression = string>(id: FieldId): Type | undefined {
    const value = this.left.get(id);
    this.left.delete(id);
    return value as Type | undefined;
  }

  /** Takes a list such as an ACL's rules, unless an entry has a field that the construct lacks. */
  entries(id: FieldId, known: EntryFields): Props[] | undefined {
    const entries = this.left.get(id) as readonly Readonly<Record<string, unknown>>[] | undefined;
    if (!entries?.every((entry) => Object.keys(entry).every((name) => !entry[name] || name in known))) return undefined;
    this.left.delete(id);
    const camelCase = (name: string): string => name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
    return entries.map((entry) =>
      Object.fromEntries(
        Object.entries(known).flatMap(([name, convert]) =>
          entry[name] ? [[camelCase(name), convert(entry[name] as never)]] : [],
        ),
      ),
    );
  }

  /** The resource that a name means to this one. */
  find(kind: string, name: string, place: Place = {}): Resource | undefined {
    const { graph, address } = this.resource;
    // Only a link knows which member's volume is meant.
    const link = graph
      .links(this.resource, "before")
      .find(({ reference }) => reference.kind === kind && reference.name === name && reference.pool === place.pool);
    return (
      (place.project === undefined && link?.target) || graph.find({ kind, name, project: address.project, ...place })
    );
  }

  /** Its construct if the app has one, or else its name. */
  ref(kind: string, name: string, place?: Place): Expression {
    return this.writer.variableOf(this.find(kind, name, place)) ?? name;
  }

  refTo(kind: string, place?: Place): (name: string) => Expression {
    return (name) => this.ref(kind, name, place);
  }

  /** Takes a list of names. */
  refs(id: FieldId, kind: string): Expression[] | undefined {
    return this.field<string[]>(id)?.map(this.refTo(kind));
  }

  pool(): Expression {
    return this.ref("storage-pool", this.address.pool ?? "");
  }

  /** What it lives in. A parent in a pool is known by more than its name, so it needs the `construct` to be named by. */
  parent(construct?: string): Expression {
    const { resource, address } = this;
    const variable = this.writer.variableOf(resource.graph.parentOf(resource));
    const name = address.parent ?? "";
    return variable ?? (construct ? this.writer.call(construct, "fromName", this.pool(), name) : name);
  }
}
