import { createInterface } from "node:readline/promises";
import type { Consent, Plan } from "@lxdcdk/lxd";
import { type MissingConsent, renderConsentQuestion, renderRefusal } from "../render/consent.js";
import { groupBy } from "../render/text.js";
import { stderr } from "../terminal.js";

export async function findMissingConsent(plan: Plan, given: Consent): Promise<MissingConsent[]> {
  const { literalGlob, missingConsent } = await import("@lxdcdk/lxd");
  return missingConsent(plan, given).map((missing) => ({ ...missing, glob: literalGlob(missing.change.path) }));
}

/** All the consent that the plan needs, from the flags and from questions. Without it, says so and returns nothing. */
export async function obtainConsent(plan: Plan, given: Consent, yes: boolean): Promise<Consent | undefined> {
  const missing = await findMissingConsent(plan, given);
  const approved = yes || plan.changes.length === 0;
  if (approved && missing.length === 0) return given;
  if (!process.stdin.isTTY || !stderr.isTerminal) {
    stderr.print([[], ...renderRefusal(missing, approved)]);
    return undefined;
  }
  const consent = await askForConsent(missing, given, approved);
  if (!consent) stderr.print([["Nothing was changed."]]);
  return consent;
}

async function askForConsent(
  missing: readonly MissingConsent[],
  given: Consent,
  approved: boolean,
): Promise<Consent | undefined> {
  const consent = { ...given };
  for (const [kind, group] of groupBy(missing, ({ kind }) => kind)) {
    const [warning, question] = renderConsentQuestion(kind, group);
    stderr.print([[], ...warning]);
    if (!(await confirm(question))) return undefined;
    consent[kind] = [...(given[kind] ?? []), ...group.map(({ glob }) => glob)];
  }
  if (approved) return consent;
  stderr.print([[]]);
  return (await confirm("Apply this plan?")) ? consent : undefined;
}

/** Anything but yes is no, and so are Ctrl-C and Ctrl-D. */
async function confirm(question: string): Promise<boolean> {
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string | undefined>((resolve) => {
    prompt.once("close", () => resolve(undefined));
    prompt.question(`${question} [y/N] `).then(resolve, () => resolve(undefined));
  });
  prompt.close();
  if (answer === undefined) stderr.print([[]]);
  return /^y(es)?$/i.test(answer?.trim() ?? "");
}
