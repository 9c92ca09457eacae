import * as z from "zod/mini";
import type { ResourceBuilder } from "./builder.js";
import { absolutePath } from "./local-files.js";
import type { Shape } from "./props.js";
import { fixedText, flag, objectOf, reference } from "./props.js";
import type { Named, Ref } from "./reference.js";
import { nameOf } from "./reference.js";

/** What to copy, in full. */
export interface CopyOf<Source> {
  /** The original, or its name. */
  readonly source: string | Source;
  /**
   * The name of the snapshot to copy.
   * @default the current state
   */
  readonly snapshot?: string;
  /**
   * The project of an original that is given by name.
   * @default that of the copy
   */
  readonly project?: Ref<"project">;
  /**
   * Keep the original's config keys and devices, where the copy does not declare them.
   * @default false: the copy takes only the data
   */
  readonly keepConfig?: boolean;
}

export function copyOfSchema(kind: string, more: Shape = {}): z.ZodMiniType {
  const source = reference(kind);
  return z.union([
    source,
    objectOf({ snapshot: fixedText, project: reference("project"), keepConfig: flag, ...more }, { source }),
  ]);
}

type Original = Named<string> & { readonly pool?: string; readonly project?: string };
type Given = string | Original | (CopyOf<Original> & { readonly pool?: Ref<"storage-pool"> });

/** Sets the `copyOf` option, with a project only if the original's differs from the copy's. */
export function renderCopyOf(builder: ResourceBuilder, copy: Original, given: Given): void {
  const full = typeof given === "object" && "source" in given ? given : { source: given };
  const { source } = full;
  const original: Partial<Original> = typeof source === "string" ? {} : source;
  const [name = "", snapshot = full.snapshot] = nameOf(source).split(/\/(.*)/);
  // A construct without a project is in the default one; a name without one is in the copy's.
  const unnamedProject = "node" in original && copy.project !== undefined ? "default" : copy.project;
  const project = nameOf(full.project) ?? original.project ?? unnamedProject;
  const pool = nameOf(full.pool) ?? original.pool ?? copy.pool;
  builder.refer(copy.kind, typeof source === "string" ? name : source, "copyOf", { pool, project });
  if (name === copy.name && project === copy.project && pool === copy.pool) {
    builder.error("copyOf", `The ${copy.kind} "${name}" cannot be a copy of itself.`);
  }
  builder.options.copyOf = {
    name,
    snapshot,
    project: project === copy.project ? undefined : project,
    pool,
    keepConfig: full.keepConfig || undefined,
  };
}

/** Sets the `fromBackup` option, and reports a resource that is given several things to start from. */
export function renderOrigin(
  builder: ResourceBuilder,
  origins: { readonly fromBackup?: string | URL; readonly [property: string]: unknown },
): void {
  const [first, second] = Object.keys(origins).filter((property) => origins[property]);
  const subject = builder.facts.name === "instance" ? "An instance" : `A ${builder.facts.noun}`;
  if (second) builder.error(second, `${subject} starts from \`${first}\` or from \`${second}\`, not both.`);
  builder.options.fromBackup = origins.fromBackup && builder.asset(absolutePath(origins.fromBackup), "fromBackup");
}
