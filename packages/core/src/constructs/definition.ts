import type * as z from "zod/mini";
import type { KindFacts, NameRule } from "../catalog/index.js";
import type { ApiLists } from "./api-fields.js";
import { type KeyTable, keyTable } from "./key-table.js";
import { LIFECYCLE_PROPS } from "./lifecycle.js";
import { apiListsOf, type Shapes, shapesOf } from "./properties.js";
import { fixedText, keyValues, objectOf, reference, type Shape, text } from "./props.js";

/** What a class of resources has beyond its kind's entry in the catalog. */
export interface DefinitionOptions {
  /** Optional properties that the class renders itself. */
  readonly props?: Shape;
  /** Required properties that the class renders itself. */
  readonly required?: Shape;
  /** Properties of every resource, or of its kind, that the class lacks. */
  readonly without?: readonly string[];
  /** Fields of list entries that have no typed property, but that overrides may set. */
  readonly untypedEntryFields?: ApiLists;
  readonly removalPolicy?: "retain";
  /** The rule for its name, where that depends on its properties. */
  nameRuleOf?(props: object): NameRule | undefined;
}

/** What is the same for every resource of one class. */
export interface Definition extends Shapes, Pick<DefinitionOptions, "nameRuleOf"> {
  readonly facts: KindFacts;
  readonly schema: z.ZodMiniType;
  readonly keys?: KeyTable;
  /** The fields that overrides may give the entries of its lists. */
  readonly lists: ApiLists;
  readonly removalPolicy?: "retain";
}

export function defineKind(facts: KindFacts, options: DefinitionOptions = {}): Definition {
  const { without = [], untypedEntryFields, removalPolicy, nameRuleOf } = options;
  const kept = (shape: Shape): Shape =>
    Object.fromEntries(Object.entries(shape).filter(([name]) => !without.includes(name)));
  const common = kept({
    ...(!facts.nameProperty && { name: fixedText }),
    description: text,
    config: keyValues,
    ...LIFECYCLE_PROPS,
    ...(facts.scope !== "server" && { project: reference("project") }),
  });
  const typed = shapesOf(facts);
  const optional = kept({ ...typed.optional, ...options.props });
  const required = { ...typed.required, ...options.required };
  let schema: z.ZodMiniType | undefined;
  return {
    facts,
    optional,
    required,
    // An app uses few of the kinds, and a schema takes long to make.
    get schema() {
      schema ??= objectOf({ ...common, ...optional }, required);
      return schema;
    },
    keys: facts.keys && keyTable(facts.keyFamily ?? facts.name, ...facts.keys),
    lists: apiListsOf(facts, untypedEntryFields),
    removalPolicy,
    nameRuleOf,
  };
}
