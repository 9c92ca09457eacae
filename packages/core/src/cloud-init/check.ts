import type * as z from "zod/mini";
import { isToken, type Problem, type Text, type Value } from "../manifest/index.js";
import { didYouMean } from "../manifest/suggest.js";
import { type Findings, fieldAt, isMapping, type Mapping, mapLeaves, piecesOf } from "./document.js";
import { ANY_TEXT, cloudConfigSchema, KNOWN_NETWORK_SECTIONS, knownModules, networkConfigSchema } from "./schemas.js";

export function checkCloudConfig(document: Mapping, field: string): Findings {
  const lines = ["bootcmd", "runcmd"].flatMap((module) => {
    const commands = document[module];
    if (!Array.isArray(commands)) return [];
    return commands.flatMap((line, index) => (isToken(line) ? checkShell(line, fieldAt(field, [module, index])) : []));
  });
  return {
    errors: mistakes(cloudConfigSchema, document, field),
    warnings: [...unknownKeys(document, knownModules(), field), ...lines],
  };
}

export function checkNetworkConfig(document: Mapping, field: string): Findings {
  if (document.config === "disabled") return { errors: [], warnings: [] };
  return {
    errors: mistakes(networkConfigSchema, document, field),
    warnings: document.version === 2 ? unknownKeys(document, KNOWN_NETWORK_SECTIONS, field) : [],
  };
}

/** Warns of a secret that a shell would interpret. */
export function checkShell(script: Text, field: string): Problem[] {
  if (!piecesOf(script).some((piece) => isToken(piece) && piece.$token === "secret")) return [];
  const message = "A secret stands unquoted in text that a shell will read.";
  return [{ field, message, mend: "Wrap it in Quote.shell()." }];
}

function unknownKeys(document: Mapping, known: readonly string[], field: string): Problem[] {
  return Object.keys(document)
    .filter((key) => !known.includes(key))
    .map((key) => ({
      field: fieldAt(field, [key]),
      message: `lxdcdk does not know "${key}", and passes it on unchecked.`,
      mend: didYouMean(key, known),
    }));
}

function mistakes(schema: z.ZodMiniType, document: Mapping, field: string): Problem[] {
  const sample = mapLeaves(document, (leaf) => (isToken(leaf) ? ANY_TEXT : leaf));
  const issues = schema.safeParse(sample, { reportInput: true }).error?.issues ?? [];
  return issues.flatMap((issue) => explain(issue, field));
}

function explain(issue: z.core.$ZodIssue, parent: string): Problem[] {
  const field = fieldAt(parent, issue.path);
  if (issue.code === "invalid_type") return [wrongType([issue.expected], issue.input, field)];
  if (issue.code !== "invalid_union" || issue.errors.length === 0) return [{ field, message: issue.message }];
  // Of several forms, the one that the user meant is the one that has the right type.
  const misfit = (it: z.core.$ZodIssue) => it.path.length === 0 && ["invalid_type", "invalid_value"].includes(it.code);
  const meant = issue.errors.find((issues) => !issues.some(misfit));
  if (meant) return meant.flatMap((it) => explain(it, field));
  const expected = issue.errors.flat().flatMap((it) => (it.code === "invalid_type" ? [it.expected] : []));
  return [wrongType(expected, issue.input, field)];
}

const TYPE_NAMES: ReadonlyMap<string, string> = new Map([
  ["string", "text"],
  ["boolean", "true or false"],
  ["number", "a number"],
  ["int", "a whole number"],
  ["array", "a list"],
  ["object", "a mapping"],
  ["record", "a mapping"],
]);

function wrongType(expected: readonly string[], found: unknown, field: string): Problem {
  const wanted = [...new Set(expected.flatMap((type) => TYPE_NAMES.get(type) ?? []))].join(" or ");
  if (found === undefined) return { field, message: `This is required, and must be ${wanted}.` };
  const message = `This must be ${wanted}, but is ${describe(found as Value)}.`;
  const quotesHelp = expected.includes("string") && found !== null && !Array.isArray(found);
  return quotesHelp ? { field, message, mend: "If it is meant as text, put it in quotes." } : { field, message };
}

function describe(value: Value): string {
  if (value === null) return "empty";
  if (Array.isArray(value)) return "a list";
  if (isMapping(value)) return "a mapping";
  return typeof value === "string" ? "text" : `the ${typeof value} ${value}`;
}
