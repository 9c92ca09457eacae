import { evaluate, type Input, inputsOf, isToken, type Json, type Value } from "@lxdcdk/core/manifest";
import { oncePer } from "../model/collections.js";
import { flatten, sameValue } from "../model/fields.js";
import type { Edit } from "../provider/resource.js";
import type { PlanContext, PlannedStack } from "./context.js";
import type { Draft } from "./draft.js";
import type { FieldChange } from "./types.js";

// Shows what can be shown of a value that holds a secret, or something that only the deploy will know.

const [SECRET, UNKNOWN] = ["(secret)", "(known during the deploy)"];

const deployedSpecs = oncePer(
  ({ lastDeployed }: PlannedStack) => new Map(lastDeployed?.()?.resources.map(({ path, spec }) => [path, spec])),
);

export function previewOf(context: PlanContext, draft: Draft, edit: Edit): FieldChange["preview"] {
  const sides = edit.secret ? templatesOf(context, draft, edit) : partlyKnown(edit);
  if (!sides) return undefined;
  const placeholder = (input: Input): Json => {
    if (context.isSecret(input)) return SECRET;
    const resolution = context.resolve(input);
    return "value" in resolution ? resolution.value : UNKNOWN;
  };
  const [before = null, after = null] = sides.map((side) => evaluate(side, placeholder));
  return sameValue(before, after) || context.secrets.areIn([before, after]) ? undefined : { before, after };
}

function partlyKnown({ before = null, after = null }: Edit): Value[] | undefined {
  const isWhollyUnknown = isToken(after) && after.$token === "attribute";
  return inputsOf(after).length === 0 || isWhollyUnknown ? undefined : [before, after];
}

/** The old side is the last deployed template, since the live text holds the old secret. */
function templatesOf(context: PlanContext, draft: Draft, { id }: Edit): Value[] | undefined {
  const stack = context.ownerOf(draft);
  const after = draft.desired?.fields.get(id);
  if (!stack || after === undefined || !context.isSecret(after)) return undefined;
  const before = flatten(deployedSpecs(stack).get(draft.live?.marker?.path ?? "") ?? {}).get(id);
  // With other secrets, one side may have in plain text what is a secret in the other.
  const secretsIn = (value: Value): Value => inputsOf(value).filter((input) => context.isSecret(input));
  return before !== undefined && sameValue(secretsIn(before), secretsIn(after)) ? [before, after] : undefined;
}
