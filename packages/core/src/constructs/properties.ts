// Reads the catalog's maps of typed properties: for the shape of a construct's props, and to render them.

import * as z from "zod/mini";
import {
  type FieldProperties,
  type FieldProperty,
  factsOf,
  type GroupProperty,
  type KindFacts,
  type Properties,
  type Property,
  type ValueFacts,
  type ValueType,
} from "../catalog/index.js";
import type { Value } from "../manifest/index.js";
import { type ApiLists, apiCondition, apiText } from "./api-fields.js";
import type { ResourceBuilder } from "./builder.js";
import {
  fixedText,
  flag,
  givenEntries,
  keyValues,
  objectOf,
  recordOf,
  reference,
  type Shape,
  satisfying,
  scalar,
  text,
} from "./props.js";
import type { Named, Ref } from "./reference.js";

type Values = Readonly<Record<string, unknown>>;

export interface Shapes {
  readonly optional: Shape;
  readonly required: Shape;
}

const SUBJECT_KINDS: readonly unknown[] = ["network-acl", "network-address-set", "network-peer"];
const subject = satisfying(
  "a string, an ACL, an address set or a peer",
  (value) => typeof value === "string" || SUBJECT_KINDS.includes((value as Named<string> | null)?.kind),
);

const SCHEMAS: Readonly<Record<ValueType, z.ZodMiniType>> = {
  text,
  fixedText,
  flag,
  number: scalar,
  size: scalar,
  numberOrText: scalar,
  byte: satisfying(
    "a number from 0 to 255",
    (value) => typeof value !== "object" && /^\d+$/.test(String(value)) && Number(value) <= 255,
  ),
  seconds: satisfying("a whole number of seconds", (value) => Number.isSafeInteger(value) && Number(value) >= 0),
  ports: z.union([z.number(), z.string(), z.array(z.union([z.number(), z.string()])).check(z.minLength(1))]),
  subjects: z.union([subject, z.array(subject)]),
};

/** The properties that say where a resource is, and its typed ones. */
export function shapesOf({ parentKind = "", parentProperty, nameProperty, ...facts }: KindFacts): Shapes {
  const { optional, required } = split(facts.properties ?? {});
  const place: Record<string, z.ZodMiniType> = {};
  if (parentProperty) place[parentProperty] = facts.inPool ? parentInPool(parentKind) : reference(parentKind);
  else if (facts.inPool) place.pool = reference("storage-pool");
  if (nameProperty) place[nameProperty] = fixedText;
  return {
    optional: facts.perMember ? { ...optional, target: fixedText } : optional,
    required: { ...place, ...required },
  };
}

/** An object with these typed properties, and the optional ones in `more`. */
export function objectSchema(properties: Properties, more: Shape = {}): z.ZodMiniType {
  const { optional, required } = split(properties);
  return objectOf({ ...optional, ...more }, required);
}

function split(properties: Properties): Shapes {
  const shapes = { optional: {} as Record<string, z.ZodMiniType>, required: {} as Record<string, z.ZodMiniType> };
  for (const [name, property] of Object.entries(properties)) {
    shapes["required" in property ? "required" : "optional"][name] = schemaOf(property);
  }
  return shapes;
}

function schemaOf(property: Property): z.ZodMiniType {
  if ("prefix" in property) return groupSchema(property);
  return "field" in property && property.entries ? z.array(objectSchema(property.entries)) : valueSchema(property);
}

function groupSchema({ properties, byName, shorthand }: GroupProperty): z.ZodMiniType {
  const object = properties ? objectSchema(properties) : keyValues;
  if (byName) return recordOf(z.optional(object));
  return shorthand ? z.union([valueSchema(shorthand), object]) : object;
}

function valueSchema({ type = "text", oneOf, refersTo, list }: ValueFacts): z.ZodMiniType {
  const item = refersTo ? reference(refersTo) : oneOf ? z.enum(oneOf) : SCHEMAS[type];
  return list ? z.array(item) : item;
}

/** A construct, or what its `fromName` gave. A bare name would not say which pool is meant. */
function parentInPool(kind: string): z.ZodMiniType {
  return satisfying(`a construct of kind "${kind}", or what ${factsOf(kind)?.construct}.fromName returns`, (value) => {
    const given = value as { kind?: unknown; name?: unknown; pool?: unknown } | null | undefined;
    return given?.kind === kind && typeof given.name === "string" && typeof given.pool === "string";
  });
}

/** The fields that overrides may give the entries of a kind's lists. `untyped` has those without a typed property. */
export function apiListsOf({ properties = {} }: KindFacts, untyped: ApiLists = {}): ApiLists {
  const lists: Record<string, Shape> = {};
  for (const property of Object.values(properties)) {
    if (!("field" in property && property.entries)) continue;
    const typed = Object.values(property.entries).map((entry) => [entry.field, apiSchema(entry)]);
    lists[property.field] = { ...Object.fromEntries(typed), ...untyped[property.field] };
  }
  return lists;
}

function apiSchema({ type, list, isCondition }: FieldProperty): z.ZodMiniType {
  if (type === "flag" || type === "seconds") return SCHEMAS[type];
  if (isCondition) return apiCondition;
  return list ? z.array(apiText) : apiText;
}

/** Sets the resource's pool, parent and cluster member. */
export function renderPlace(builder: ResourceBuilder, props: object): void {
  const { parentKind = "", parentProperty, inPool, perMember } = builder.facts;
  const values = props as Values;
  if (parentProperty) {
    const parent = values[parentProperty] as Ref<string> & { readonly pool?: string };
    if (inPool) builder.pool = parent.pool;
    builder.parent = builder.refer(parentKind, parent, parentProperty, inPool && { pool: parent.pool });
  } else if (inPool) builder.pool = builder.refer("storage-pool", values.pool as Ref<string>, "pool");
  if (perMember) builder.target = values.target as string | undefined;
}

/** Sets the key or field of each of the kind's typed properties. */
export function renderProperties(builder: ResourceBuilder, props: object): void {
  for (const [name, property] of Object.entries(builder.facts.properties ?? {})) {
    const given = (props as Values)[name];
    if ("field" in property) builder.spec[property.field] = normalizeField(builder, property, given, name);
    else if ("key" in property) builder.config.setProperty(property, given, name);
    else if (given !== undefined) renderGroup(builder, property, given as string | object, name);
  }
}

function renderGroup({ config }: ResourceBuilder, group: GroupProperty, given: string | object, field: string): void {
  const { prefix, properties, byName, shorthand } = group;
  if (typeof given === "string") config.set(prefix + shorthand?.key, given, field);
  else if (!properties) config.setAll(given, field, prefix);
  else if (!byName) config.setMapped(properties, given, field, prefix);
  else {
    for (const [name, item] of givenEntries(given as Record<string, object | undefined>)) {
      config.setMapped(properties, item, `${field}.${name}`, `${prefix}${name}.`);
    }
  }
}

function normalizeField(
  builder: ResourceBuilder,
  property: FieldProperty,
  given: unknown,
  field: string,
): Value | undefined {
  if (given === undefined) return property.default;
  const { type = "text", refersTo, entries, list, unordered } = property;
  const normalize = (item: unknown, at: string): Value => {
    if (refersTo) return builder.refer(refersTo, item as Ref<string>, field);
    if (!entries) return type === "text" ? builder.text(item, at) : (item as Value);
    const values = Object.entries(entries).map(([name, inner]) => [
      name,
      normalizeField(builder, inner, (item as Values)[name], `${at}.${name}`),
    ]);
    return entryOf(entries, Object.fromEntries(values));
  };
  if (!list && !entries) return normalize(given, field);
  const items = (given as unknown[]).map((item, index) => normalize(item, `${field}.${index}`));
  return unordered ? [...new Set(items)].sort() : items;
}

/** Spells an object of typed properties as the API does, without the fields that the servers take as absent. */
export function entryOf<Fields extends FieldProperties>(
  properties: Fields,
  values: { readonly [Name in keyof Fields]?: Value },
): Record<string, Value> {
  const entry: Record<string, Value> = {};
  for (const [name, property] of Object.entries(properties)) {
    const value = values[name] ?? property.default;
    if (value) entry[property.field] = value;
  }
  return entry;
}
