import * as z from "zod/mini";
import type { Lifecycle } from "../manifest/index.js";
import { hasToken } from "../tokens/encoding.js";
import { fixedText, flag, type Shape, satisfying } from "../validation/props.js";

export interface LifecycleProps {
  /**
   * What happens on the server when the resource leaves the code or its stack is destroyed.
   * @default "retain" for volumes, otherwise "delete"
   */
  readonly removalPolicy?: "delete" | "retain";
  /**
   * Refuse to delete or rebuild the resource, whatever flags are given.
   * @default false
   */
  readonly protect?: boolean;
  /**
   * What to leave alone after creation, as the server spells it: `"limits.*"`, `"devices.eth0"` or `"image"`.
   * @default none
   */
  readonly ignoreChanges?: readonly string[];
  /**
   * What to do with keys and devices that were added by hand. `"keep"` manages only those that are declared.
   * @default "revert"
   */
  readonly drift?: "revert" | "keep";
  /**
   * The construct path that the resource had before, such as `"shop/data"`.
   * @default it has not moved
   */
  readonly movedFrom?: string;
}

export const LIFECYCLE_PROPS: Shape = {
  removalPolicy: z.enum(["delete", "retain"]),
  protect: flag,
  ignoreChanges: z.array(fixedText),
  drift: z.enum(["revert", "keep"]),
  movedFrom: satisfying(
    'a construct path that starts with a stack, such as "shop/data"',
    (path) => typeof path === "string" && /^[^/]+(\/[^/]+)+$/.test(path) && !hasToken(path),
  ),
};

export function lowerLifecycle(props: LifecycleProps, defaultPolicy: LifecycleProps["removalPolicy"]): Lifecycle {
  return {
    removalPolicy: (props.removalPolicy ?? defaultPolicy) === "retain" ? "retain" : undefined,
    protect: props.protect || undefined,
    ignoreChanges: props.ignoreChanges?.length ? [...new Set(props.ignoreChanges)].sort() : undefined,
    drift: props.drift === "keep" ? "keep" : undefined,
    movedFrom: props.movedFrom,
  };
}
