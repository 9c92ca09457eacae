import type { Construct } from "constructs";
import { Annotations } from "../constructs/aspects.js";
import type { GuestResourceProps } from "../constructs/guest/index.js";
import type { LifecycleProps } from "../constructs/lifecycle.js";

// The constructs in this folder use only what lxdcdk exports, as a library would. Their scripts are in users' manifests,
// so an edit to one breaks the promise that an app synthesizes the same manifest in every release.

/** The properties that these constructs pass on to their guest resource. */
export interface SystemProps
  extends Omit<LifecycleProps, "drift">,
    Pick<GuestResourceProps, "environment" | "onFailure"> {}

/** A command that gives a shell script its arguments, so that none of them is read as code. */
export function script(source: string, ...args: readonly string[]): string[] {
  return ["sh", "-ec", source, "sh", ...args];
}

/** Reports each of these properties that is given and does not match. `expected` completes "Expected …". */
export function requireMatch(construct: Construct, values: object, pattern: RegExp, expected: string): void {
  for (const [field, value] of Object.entries(values)) {
    if ([value ?? []].flat().every((item) => typeof item !== "object" && pattern.test(String(item)))) continue;
    Annotations.of(construct).addError(`Expected ${expected}, but got ${JSON.stringify(value)}.`, { field });
  }
}

export function requireFlags(construct: Construct, values: object): void {
  for (const [field, value] of Object.entries(values)) {
    if (value === undefined || typeof value === "boolean") continue;
    Annotations.of(construct).addError(`Expected a boolean, but got ${JSON.stringify(value)}.`, { field });
  }
}
