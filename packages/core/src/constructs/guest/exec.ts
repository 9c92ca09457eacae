import * as z from "zod/mini";
import { holdsSecret, type Value } from "../../manifest/index.js";
import { hasToken } from "../../synth/tokens.js";
import { describeValue } from "../../synth/values.js";
import type { Keys, ResourceBuilder } from "../builder.js";
import type { ConfigValue } from "../key-table.js";
import { fixedCommand, keyValues, type Shape, satisfying, seconds } from "../props.js";
import { numericId } from "./attributes.js";

/** How a program is run in a guest, by a command, a health check or a rollout's hook. */
export interface ExecProps {
  /** The program and its arguments. No shell reads them: for a script, say `["sh", "-c", script]`. */
  readonly command: readonly string[];
  /**
   * Variables, on top of the instance's.
   * @default none
   */
  readonly environment?: Readonly<Record<string, ConfigValue | undefined>>;
  /**
   * The absolute path of the working directory.
   * @default the user's home
   */
  readonly cwd?: string;
  /**
   * The id of the user to run as.
   * @default 0
   */
  readonly uid?: number;
  /**
   * The id of the group to run as.
   * @default 0
   */
  readonly gid?: number;
  /**
   * Seconds after which it is killed, and the deploy fails.
   * @default 600
   */
  readonly timeout?: number;
  /**
   * A command that runs as root after a failure, such as one that prints the end of a log. Its output is in the error.
   * @default none
   */
  readonly onFailure?: readonly string[];
}

/** What work in a guest does to the running instance. `"restart"` and `"data-loss"` need consent. */
export type GuestImpact = "none" | "live" | "interrupt" | "restart" | "data-loss";

const argument = satisfying("a string with no NUL in it", (it) => typeof it === "string" && !it.includes("\0"));

export const words: z.ZodMiniType = z.array(argument).check(z.minLength(1));

export const REQUIRED_EXEC_PROPS: Shape = { command: words };

export const EXEC_PROPS: Shape = {
  environment: keyValues,
  cwd: satisfying("an absolute path", (it) => typeof it === "string" && (it.startsWith("/") || hasToken(it))),
  uid: numericId,
  gid: numericId,
  timeout: seconds,
  onFailure: fixedCommand,
};

export function renderExec(builder: ResourceBuilder, props: ExecProps): void {
  Object.assign(builder.spec, normalizeExec(builder, props, builder.config));
  if (holdsSecret(builder.spec.command)) builder.warn("command", ...SECRET_IN_ARGUMENTS);
  builder.options.onFailure = props.onFailure;
}

export const SECRET_IN_ARGUMENTS = [
  "Every process in the guest can read a secret in arguments.",
  "Pass it in `environment`.",
] as const;

/** Returns the fields of a command's spec, and puts its variables in `config`. `field` is the property with its words. */
export function normalizeExec(
  builder: ResourceBuilder,
  props: ExecProps,
  config: Keys,
  field = "command",
): Record<string, Value | undefined> {
  const command = props.command.map((word) => builder.text(word, field));
  if (command[0] === "") builder.error(field, "The name of the program is empty.");
  for (const [name, value] of Object.entries(props.environment ?? {})) {
    if (!/^[^=\0]+$/.test(name)) builder.error("environment", `A variable cannot be named ${describeValue(name)}.`);
    config.set(`environment.${name}`, value, `environment.${name}`);
  }
  const cwd = props.cwd === undefined ? undefined : builder.text(props.cwd, "cwd");
  return { command, cwd, uid: props.uid || undefined, gid: props.gid || undefined, timeout: props.timeout };
}
