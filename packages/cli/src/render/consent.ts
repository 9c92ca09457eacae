import type { Change, ConsentKind } from "@lxdcdk/lxd";
import { count, indent, type Line, shellWords, toned } from "./text.js";
import { CONSENT_FLAGS, subjectOf } from "./vocabulary.js";

export interface MissingConsent {
  readonly kind: ConsentKind;
  readonly change: Change;
  /** A glob that matches the change's path and no other. */
  readonly glob: string;
}

const QUESTIONS: Readonly<Record<ConsentKind, { readonly warning: string; readonly question: string }>> = {
  adopt: { warning: "would take over what the stack does not own", question: "Adopt?" },
  restart: { warning: "would restart what is running", question: "Allow the restart?" },
  allowDataLoss: { warning: "would delete data for good", question: "Allow the loss of data?" },
};

export function renderConsentQuestion(kind: ConsentKind, missing: readonly MissingConsent[]): [Line[], string] {
  const { warning, question } = QUESTIONS[kind];
  const heading = toned(
    kind === "allowDataLoss" ? "alarm" : "yellow",
    `${count(missing.length, "change")} ${warning}:`,
  );
  return [[[heading], ...indent(missing.map(({ change }) => [`${change.action} `, ...subjectOf(change)]))], question];
}

/** The flags that grant what is missing, ready to paste into a shell. */
export function consentFlags(missing: readonly MissingConsent[]): string[] {
  return [...new Set(missing.map(({ kind, glob }) => shellWords([CONSENT_FLAGS[kind], glob])))];
}

export function renderRefusal(missing: readonly MissingConsent[], approved: boolean): Line[] {
  const flags = [...(approved ? [] : ["--yes"]), ...consentFlags(missing)];
  return [
    [toned("yellow", "Nothing was changed."), " To go ahead with this plan, run the command again with:"],
    ["  ", toned("bold", flags.join(" "))],
  ];
}
