import { asText, isDeeperThan, type Json, MANIFEST_LIMITS, type Value, valueSchema } from "@lxdcdk/core/manifest";
import * as z from "zod/mini";
import type { ExecOptions } from "../client/index.js";

/** A program to run in a guest, with its tokens filled in. */
export interface Command extends Pick<ExecOptions, "command" | "environment" | "cwd" | "uid" | "gid"> {
  /** Seconds. */
  readonly timeout?: number;
}

export const commandSchema: z.ZodMiniType<Command> = z.object({
  command: z.array(z.string()).check(z.minLength(1)),
  environment: z.optional(z.record(z.string(), z.string())),
  cwd: z.optional(z.string()),
  uid: z.optional(z.number()),
  gid: z.optional(z.number()),
  timeout: z.optional(z.number()),
});

/** The specs of a guest resource's `read` and `remove`, with deploy-time values filled in and secrets as references. */
export interface RecordedCommands {
  readonly read: Value;
  readonly remove?: Value;
}

const recordedSpec = z.custom<Value>(
  (spec) =>
    !isDeeperThan(MANIFEST_LIMITS.depth, spec) &&
    Array.isArray((spec as Partial<Command> | null)?.command) &&
    valueSchema.safeParse(spec).success,
);

export const recordedCommandsSchema: z.ZodMiniType<RecordedCommands> = z.object({
  read: recordedSpec,
  remove: z.optional(recordedSpec),
});

interface CommandSpec extends Pick<Command, "cwd" | "uid" | "gid" | "timeout"> {
  readonly command: readonly Json[];
  readonly config?: Readonly<Record<string, Json>>;
}

/** Reads the spec of a command, a health check or a hook, once its tokens are filled in. */
export function commandOf(spec: Json): Command {
  const { command, config, cwd, uid, gid, timeout } = spec as Json & CommandSpec;
  const variables = Object.entries(config ?? {}).map(([key, value]) => [
    key.slice("environment.".length),
    asText(value),
  ]);
  return { command: command.map(asText), environment: config && Object.fromEntries(variables), cwd, uid, gid, timeout };
}
