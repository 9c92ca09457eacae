import type { IConstruct } from "constructs";
import * as z from "zod/mini";
import type { Lifecycle as LifecycleManifest } from "../manifest/index.js";
import { keyMatcher, LxdcdkError } from "../manifest/index.js";
import { captureTrace, sourceLine } from "../synth/source.js";
import { hasToken } from "../synth/tokens.js";
import type { ResourceBuilder } from "./builder.js";
import { noteIfLate } from "./component.js";
import type { Shape } from "./props.js";
import { checkProps, fixedText, flag, objectOf, satisfying } from "./props.js";

/** What deploys may do to a resource, and what happens when it leaves the code. */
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

export function normalizeLifecycle(
  props: LifecycleProps,
  defaultPolicy: LifecycleProps["removalPolicy"],
): LifecycleManifest {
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

const SETTINGS = Symbol.for("lxdcdk.lifecycle");
type Scope = IConstruct & { [SETTINGS]?: LifecycleProps };

const SCOPE_PROPS = objectOf({
  ...LIFECYCLE_PROPS,
  movedFrom: satisfying(
    'the path of a construct or the name of a stack, such as "shop/api"',
    (path) => typeof path === "string" && /^[^/]+(\/[^/]+)*$/.test(path) && !hasToken(path),
  ),
});

/**
 * Sets the lifecycle of a resource, or of every resource under a construct. It takes precedence over their properties,
 * and the nearest construct's setting over those further out.
 * @example Lifecycle.of(volume).protect();
 */
export class Lifecycle {
  /** The settings for a construct and all under it. */
  static of(scope: IConstruct): Lifecycle {
    return new Lifecycle(scope);
  }

  private constructor(private readonly scope: Scope) {}

  /** Refuses to delete or rebuild them, whatever the flags. */
  protect(protect = true): this {
    return this.set({ protect });
  }

  /** Whether they stay on the server when they leave the code. */
  removalPolicy(removalPolicy: "delete" | "retain"): this {
    return this.set({ removalPolicy });
  }

  /** Leaves these keys and fields alone after creation, besides those that are ignored already. */
  ignoreChanges(...globs: string[]): this {
    return this.set({ ignoreChanges: [...(this.scope[SETTINGS]?.ignoreChanges ?? []), ...globs] });
  }

  /** Whether what was added by hand is undone. */
  drift(drift: "revert" | "keep"): this {
    return this.set({ drift });
  }

  /** The former path of the construct, or name of the stack. Each resource under it has moved from the same place under that. */
  movedFrom(movedFrom: string): this {
    return this.set({ movedFrom });
  }

  private set(settings: LifecycleProps): this {
    const problems = checkProps(SCOPE_PROPS, settings);
    if (settings.movedFrom !== undefined && this.scope.node.path === "")
      problems.push({ field: "movedFrom", message: "An app or a stage has no path.", mend: "Set this on each stack." });
    if (problems.length > 0) {
      const place = { path: this.scope.node.path, source: sourceLine(captureTrace(this.set)) };
      throw new LxdcdkError(problems.map(({ field, message, mend }) => ({ ...place, field, message, mend })));
    }
    this.scope[SETTINGS] = { ...this.scope[SETTINGS], ...settings };
    noteIfLate(this.scope, this.set);
    return this;
  }
}

/** A resource's properties with what `Lifecycle.of` has set. `shape` has the properties that its class takes. */
export function withLifecycleOfScopes<Props extends LifecycleProps>(
  resource: IConstruct,
  props: Props,
  shape: object,
): Props {
  let result = props;
  for (const scope of resource.node.scopes as Scope[]) {
    if (!scope[SETTINGS]) continue;
    const { movedFrom, ignoreChanges = [], ...others } = scope[SETTINGS];
    const settings = {
      ...others,
      ignoreChanges: [...(result.ignoreChanges ?? []), ...ignoreChanges],
      ...(movedFrom && { movedFrom: movedFrom + resource.node.path.slice(scope.node.path.length) }),
    };
    result = { ...result, ...Object.fromEntries(Object.entries(settings).filter(([name]) => name in shape)) };
  }
  return result;
}
