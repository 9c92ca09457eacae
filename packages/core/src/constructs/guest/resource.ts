import type { Construct } from "constructs";
import * as z from "zod/mini";
import { CATALOG } from "../../catalog/index.js";
import { COMMAND_IMPACTS, holdsSecret, OUTPUT_LIMITS, type Value } from "../../manifest/index.js";
import { Keys, type ResourceBuilder } from "../builder.js";
import type { LifecycleProps } from "../lifecycle.js";
import { objectOf, text } from "../props.js";
import { kindTest } from "../resource.js";
import { EXEC_PROPS, type ExecProps, type GuestImpact, normalizeExec, SECRET_IN_ARGUMENTS, words } from "./exec.js";
import { defineGuestKind, InGuest, nameInInstance } from "./in-guest.js";

/** A program and its arguments, alone or with settings that are laid over those of the guest resource. */
export type GuestResourceCommand = readonly string[] | Omit<ExecProps, "onFailure">;

export interface GuestResourceProps extends Omit<ExecProps, "command" | "timeout">, Omit<LifecycleProps, "drift"> {
  /** What `read` prints when all is as it should be. White space at the end does not count. */
  readonly value: string;
  /**
   * Prints the state, and changes nothing. It prints nothing if the thing does not exist. An exit code other than 0
   * counts as a difference. A plan gives it 30 seconds, unless it has a `timeout`.
   */
  readonly read: GuestResourceCommand;
  /** Runs when `read` does not print `value`, and must make it do so. */
  readonly apply: GuestResourceCommand;
  /**
   * Runs when the resource leaves the code, unless `read` printed something before the first `apply`.
   * @default nothing is removed
   */
  readonly remove?: GuestResourceCommand;
  /**
   * What tells it from the other guest resources of the instance, such as `"role:shop"`. With another name it is another
   * resource, so the old one is removed.
   * @default the construct ids below the instance
   */
  readonly name?: string;
  /**
   * What `apply` does to a running instance.
   * @default "live"
   */
  readonly impact?: GuestImpact;
  /**
   * What `remove` does. Anything but `"data-loss"` declares it harmless to data.
   * @default "data-loss"
   */
  readonly removalImpact?: GuestImpact;
}

const { onFailure, timeout, ...SHARED } = EXEC_PROPS as Required<Record<keyof ExecProps, z.ZodMiniType>>;
const command = z.union([words, objectOf({ ...SHARED, timeout }, { command: words })]);

const KIND = defineGuestKind(CATALOG["guest-resource"], {
  required: { value: text, read: command, apply: command },
  props: {
    ...SHARED,
    onFailure,
    remove: command,
    impact: z.enum(COMMAND_IMPACTS),
    removalImpact: z.enum(COMMAND_IMPACTS),
  },
});

/**
 * Anything in an instance that commands can read and set. Each plan compares it with the guest.
 * @example
 * new GuestResource(web, "timezone", {
 *   value: "Europe/Oslo",
 *   read: ["timedatectl", "show", "--value", "--property=Timezone"],
 *   apply: ["timedatectl", "set-timezone", "Europe/Oslo"],
 * });
 */
export class GuestResource extends InGuest<GuestResourceProps> {
  static override readonly is = kindTest<GuestResource>(KIND);

  constructor(scope: Construct, id: string, props: GuestResourceProps) {
    super(scope, id, props, KIND, props?.name ?? nameInInstance(scope, id));
  }

  protected override renderSpec(builder: ResourceBuilder, props: GuestResourceProps): void {
    builder.spec.value = builder.text(props.value, "value");
    if (Buffer.byteLength(props.value) > OUTPUT_LIMITS.state) {
      const message = `The value is longer than ${OUTPUT_LIMITS.state / 1024} KiB.`;
      builder.error("value", message, "Have `read` print a checksum.");
    }
    for (const field of ["read", "apply", "remove"] as const)
      builder.spec[field] = normalizeCommand(builder, props, field);
    const removalImpact = props.remove && (props.removalImpact ?? "data-loss");
    builder.options.impact = props.impact === "live" ? undefined : props.impact;
    builder.options.removalImpact = removalImpact === "none" ? undefined : removalImpact;
    builder.options.onFailure = props.onFailure;
  }
}

function normalizeCommand(
  builder: ResourceBuilder,
  shared: GuestResourceProps,
  field: "read" | "apply" | "remove",
): Value | undefined {
  const given = shared[field];
  if (given === undefined) return undefined;
  const own = "command" in given ? given : { command: given };
  const { cwd = shared.cwd, uid = shared.uid, gid = shared.gid } = own;
  const environment = { ...shared.environment, ...own.environment };
  const config = new Keys(builder);
  const spec = normalizeExec(builder, { ...own, cwd, uid, gid, environment }, config, field);
  if (holdsSecret(spec.command)) builder.error(field, ...SECRET_IN_ARGUMENTS);
  return builder.value({ ...spec, config: config.origins().length > 0 ? config.toObject() : undefined }, field);
}
