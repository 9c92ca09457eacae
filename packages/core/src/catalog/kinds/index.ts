import type { KindFacts } from "../facts.js";
import { BASE_KINDS } from "./base.js";
import { GUEST_KINDS } from "./guest.js";
import { NETWORKING_KINDS } from "./networking.js";
import { SERVER_KINDS } from "./server.js";
import { STORAGE_KINDS } from "./storage.js";

const KINDS = [...BASE_KINDS, ...NETWORKING_KINDS, ...STORAGE_KINDS, ...SERVER_KINDS, ...GUEST_KINDS] as const;

export type KindName = (typeof KINDS)[number]["name"];

/** The name of a top-level field of any kind. */
export type TopLevelField = Extract<(typeof KINDS)[number], { fields: unknown }>["fields"][number];

/** The facts of every kind, each after those that it can live in. */
export const CATALOG = Object.fromEntries(KINDS.map((facts): [string, KindFacts] => [facts.name, facts])) as Readonly<
  Record<KindName, KindFacts<TopLevelField>>
>;

/** The facts of a kind whose name comes from a manifest or from another kind's facts. */
export function factsOf(kind: string | undefined): KindFacts<TopLevelField> | undefined {
  return kind !== undefined && Object.hasOwn(CATALOG, kind) ? CATALOG[kind as KindName] : undefined;
}
