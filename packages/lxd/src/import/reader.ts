import type { FieldProperty, Property, ValueFacts } from "@lxdcdk/core/catalog";
import { type Problem, splitList, type Value } from "@lxdcdk/core/manifest";
import { type Address, DEFAULT_PROJECT } from "../model/address.js";
import { groupBy } from "../model/collections.js";
import { configKeyOf, deviceOf, type FieldId, type Fields, pathOf, withoutMember } from "../model/fields.js";
import type { Resource } from "../provider/resource.js";
import { CONVERTERS, Keys } from "./keys.js";
import { Code, type Expression, type Props } from "./syntax.js";

/** Gives the name of the remote that has this address. */
export type ImageRemotes = (address: string) => string | undefined;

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

/** The fields of one resource, which its form takes out one by one. */
export class Reader {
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
      new Keys(
        new Map(ids.map((id) => [keyOf(id), String(fields.get(id))])),
        (key, value) => writer.conceal(prefix + key, key, value),
        (facts, text) => this.#convert(facts, text),
      );
    const lastOf = (id: FieldId): string => pathOf(id).at(-1) ?? "";
    const ids = [...fields.keys()].sort();
    const isPerMember = resource.live?.body.members !== undefined && !resource.kind.facts.fields?.includes("members");
    const byMember = groupBy(ids.filter(configKeyOf), (id) =>
      isPerMember ? id.slice(withoutMember(id).length + 1) : "",
    );
    const byDevice = groupBy(ids.filter(deviceOf), (id) => deviceOf(id) ?? "");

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

  /** Takes the keys or the field of a typed property. */
  property(property: Property): Expression | undefined {
    if ("prefix" in property) return this.config.group(property);
    if ("key" in property) return this.config.property(property);
    const id = property.field as FieldId;
    const value = this.left.get(id);
    if (value === undefined) return property.list && property.required && [];
    if (!fitsEntries(property, value)) return undefined;
    return this.#convertField(property, this.field(id));
  }

  #convertField(property: FieldProperty, value: unknown): Expression | undefined {
    if (value === property.default) return undefined;
    if (typeof value === "string") return this.#convert(property, value);
    if (!Array.isArray(value)) return value as Expression;
    const { entries } = property;
    if (!entries) return value.map((item) => this.#convertField(property, item) ?? item);
    return value.map((entry): Props => {
      const given = Object.entries(entries).filter(([, { field }]) => entry[field]);
      return Object.fromEntries(given.map(([name, inner]) => [name, this.#convertField(inner, entry[inner.field])]));
    });
  }

  #convert(
    { type = "text", refersTo, inDefaultProject, serverDefault }: ValueFacts,
    text: string,
  ): Expression | undefined {
    if (text === serverDefault) return undefined;
    if (refersTo) return this.ref(refersTo, text, inDefaultProject && { project: DEFAULT_PROJECT });
    return type === "subjects" ? this.#subjects(text) : (CONVERTERS[type] ?? String)(text);
  }

  /** A peer is written as its name. Its construct needs its network, which may need this ACL. */
  #subjects(list: string): Expression | undefined {
    const subjects = splitList(list).map((subject) => {
      const isSet = subject.startsWith("$");
      const found = isSet ? this.ref("network-address-set", subject.slice(1)) : this.ref("network-acl", subject);
      return found instanceof Code ? found : subject;
    });
    return subjects.length === 1 ? subjects[0] : subjects;
  }

  /** The resource that this one refers to by a name. */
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

  /** The variable of a resource's construct if the app has one, or else its name. */
  ref(kind: string, name: string, place?: Place): Expression {
    return this.writer.variableOf(this.find(kind, name, place)) ?? name;
  }
}

/** Whether the construct has a property for every field of the entries of a list, such as an ACL's rules. */
function fitsEntries({ entries }: FieldProperty, value: Value): boolean {
  if (!entries) return true;
  const known = Object.values(entries).map(({ field }) => field);
  return (value as object[]).flatMap(Object.entries).every(([field, given]) => !given || known.includes(field));
}
