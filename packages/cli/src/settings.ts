import { existsSync, readFileSync } from "node:fs";
import { didYouMean, LxdcdkError } from "@lxdcdk/core/manifest";

const FILE = "lxdcdk.json";

/** The defaults of the flags of the same names. */
export interface Settings {
  readonly app?: string;
  readonly remote?: string;
  readonly context?: Readonly<Record<string, unknown>>;
}

const isObject = (value: unknown): value is object =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const TEXT = {
  expected: "a string that is not empty",
  test: (value: unknown) => typeof value === "string" && value !== "",
};
const FIELDS = new Map([
  ["app", TEXT],
  ["remote", TEXT],
  ["context", { expected: "an object", test: isObject }],
]);

/** Reads lxdcdk.json in the current folder, if there is one. */
export function readSettings(): Settings {
  if (!existsSync(FILE)) return {};
  let data: unknown;
  try {
    data = JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(FILE)));
  } catch (cause) {
    throw new LxdcdkError(
      { source: FILE, message: `This is not JSON in UTF-8: ${(cause as Error).message}.` },
      { cause },
    );
  }
  if (!isObject(data))
    throw new LxdcdkError({ source: FILE, message: 'Expected an object, such as { "app": "main.ts" }.' });
  const problems = Object.entries(data).flatMap(([field, value]) => {
    const rule = FIELDS.get(field);
    if (rule) return rule.test(value) ? [] : { source: FILE, field, message: `Expected ${rule.expected}.` };
    const mend = didYouMean(field, FIELDS.keys()) ?? `The settings are ${[...FIELDS.keys()].join(", ")}.`;
    return { source: FILE, field, message: "There is no such setting.", mend };
  });
  if (problems.length > 0) throw new LxdcdkError(problems);
  const settings: Settings = data;
  return { ...settings, remote: settings.remote && withoutColon(settings.remote) };
}

/** The servers' own clients write a remote as `prod:`. */
export function withoutColon(remote: string): string {
  return remote.replace(/(?<=.):$/, "");
}
