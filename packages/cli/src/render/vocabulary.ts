import type { Action, ConsentKind, Impact, PlannedSnapshot } from "@lxdcdk/lxd";
import { type Line, type Span, type Tone, toned } from "./text.js";

interface ActionWords {
  readonly sign: string;
  readonly tone: Tone;
  readonly doing: string;
  readonly done: string;
}

export const ACTIONS: Readonly<Record<Action, ActionWords>> = {
  create: { sign: "+", tone: "green", doing: "creating", done: "created" },
  adopt: { sign: "=", tone: "cyan", doing: "adopting", done: "adopted" },
  update: { sign: "~", tone: "yellow", doing: "updating", done: "updated" },
  rename: { sign: "~", tone: "yellow", doing: "renaming", done: "renamed" },
  move: { sign: "~", tone: "yellow", doing: "moving", done: "moved" },
  restart: { sign: "~", tone: "magenta", doing: "restarting", done: "restarted" },
  replace: { sign: "!", tone: "red", doing: "replacing", done: "replaced" },
  restore: { sign: "!", tone: "red", doing: "restoring", done: "restored" },
  export: { sign: "=", tone: "cyan", doing: "exporting", done: "exported" },
  retain: { sign: "=", tone: "cyan", doing: "retaining", done: "retained" },
  release: { sign: "=", tone: "cyan", doing: "releasing", done: "released" },
  delete: { sign: "-", tone: "red", doing: "deleting", done: "deleted" },
};

interface ImpactWords {
  readonly tone: Tone;
  /** The colour of a node in a diagram. */
  readonly fill: string;
  /** For the legend; absent where the word says it all. */
  readonly meaning?: string;
}

/** From harmless to worst. */
export const IMPACTS: Readonly<Record<Impact, ImpactWords>> = {
  none: { tone: "dim", fill: "#ddf4ff" },
  live: { tone: "green", fill: "#aceebb" },
  interrupt: {
    tone: "yellow",
    fill: "#fae17d",
    meaning: "a NIC or disk is replugged, or a service or an instance is stopped",
  },
  "next-boot": { tone: "cyan", fill: "#d8b9ff", meaning: "stored now, in force after the next restart" },
  restart: { tone: "magenta", fill: "#ffb77c", meaning: "the instance is stopped and started again" },
  "data-loss": { tone: "alarm", fill: "#ff8182", meaning: "data is deleted for good" },
};

export const CONSENT_FLAGS: Readonly<Record<ConsentKind, string>> = {
  restart: "--restart",
  allowDataLoss: "--allow-data-loss",
  adopt: "--adopt",
};

export function impactTag(impact: Impact): Span {
  return impact === "none" ? "" : toned(IMPACTS[impact].tone, `[${impact}]`);
}

/** A name with the pool or resource that it is in. */
export function qualifiedName(subject: { name: string; pool: string | null; parent?: string | null }): string {
  const within = [subject.pool, subject.parent].filter(Boolean).join("/");
  // The name of a file in a guest is its absolute path.
  return within === "" ? subject.name : `${within}${subject.name.startsWith("/") ? ":" : "/"}${subject.name}`;
}

/** As in "container db (shop/db)". */
export function subjectOf(change: PlannedSnapshot): Line {
  return [`${change.noun} `, toned("bold", qualifiedName(change)), toned("dim", ` (${change.path})`)];
}

/** A field as people write it: `limits.cpu`, `devices.eth0.network`. */
export function fieldName(path: readonly string[]): string {
  return (path[0] === "config" && path.length > 1 ? path.slice(1) : path).join(".");
}
