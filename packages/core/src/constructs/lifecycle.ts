import * as z from "zod/mini";
import type { Lifecycle } from "../manifest/index.js";
import { keyMatcher } from "../manifest/index.js";
import { hasToken } from "../synth/tokens.js";
import type { ResourceBuilder } from "./builder.js";
import type { Shape } from "./props.js";
import { fixedText, flag, satisfying } from "./props.js";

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

/** `ignoreChanges` takes the server's keys, so an entry that names a typed property would ignore nothing. */
export function checkIgnored(builder: ResourceBuilder, globs: readonly string[] = []): void {
  if (globs.length === 0) return;
  const keys = [
    ...builder.config.origins().map(([key, field]) => ({ field, label: key, names: [key, `config.${key}`] })),
    ...[...builder.devices].flatMap(([name, device]) =>
      device.origins().map(([key, field]) => {
        const label = `devices.${name}.${key}`;
        return { field, label, device: `devices.${name}`, names: [label, `devices.${name}`, "devices"] };
      }),
    ),
  ];
  for (const glob of globs.filter(Boolean)) {
    const matches = keyMatcher([glob]);
    if (keys.some(({ names }) => names.some((name) => matches(name)))) continue;
    const meant = keys.filter(({ field }) => matches(field) || field.startsWith(`${glob}.`));
    if (meant.length === 0) continue;
    const wholeDevices = meant.flatMap((key) => ("device" in key && key.label === `${key.device}.type` ? key : []));
    const labels = wholeDevices.length > 0 ? wholeDevices.map(({ device }) => device) : meant.map(({ label }) => label);
    builder.warn(
      "ignoreChanges",
      `"${glob}" names a property and not the server's keys, so it ignores nothing.`,
      `Write ${labels.map((label) => `"${label}"`).join(", ")}.`,
    );
  }
}
