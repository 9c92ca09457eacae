import { createHash } from "node:crypto";
import { LxdcdkError, type Manifest, type Problem, parseManifest, sortKeys } from "@lxdcdk/core/manifest";
import * as z from "zod/mini";
import { type FieldId, isServerKey } from "../model/fields.js";
import { type Checkout, checkoutSchema } from "../model/history.js";
import { SECRET } from "../model/marker.js";
import { constructPathOf, type Resource } from "../provider/resource.js";
import type { PlanRequest } from "./context.js";
import type { Drafted, Program, Task } from "./planner.js";
import type { Change, Plan, PlanOptions } from "./types.js";

const SAVED_PLAN_VERSION = 1;

/** A plan to be applied later. Plain data, with no secret in it. */
export interface SavedPlan {
  readonly version: typeof SAVED_PLAN_VERSION;
  /** For people to read. It is made again, and compared, when it is applied. */
  readonly plan: Plan;
  readonly manifest: Manifest;
  readonly options: Pick<PlanOptions, "stacks" | "replace" | "restart" | "snapshot">;
  /** The code that it was made from, for the history. */
  readonly checkout?: Checkout;
  /** Where each stack was planned: the server's certificate fingerprint, and the home project. */
  readonly sites: readonly { readonly stack: string; readonly server: string; readonly home: string }[];
  /** For each change, a digest of it and of the resource as it was. */
  readonly states: readonly { readonly path: string; readonly digest: string }[];
  /**
   * The construct paths of the changes that lift a protection, or destroy content that lxdcdk did not write. A digest
   * shows neither, since it leaves out markers and secrets. Absent in a plan from an earlier release.
   */
  readonly risky?: readonly string[];
}

const text = z.string();
const texts = z.optional(z.array(text));
const savedPlanSchema = z.object({
  version: z.literal(SAVED_PLAN_VERSION),
  plan: z.looseObject({}),
  manifest: z.looseObject({}),
  options: z.strictObject({ stacks: texts, replace: texts, restart: texts, snapshot: z.optional(z.boolean()) }),
  checkout: z.optional(checkoutSchema),
  sites: z.array(z.strictObject({ stack: text, server: text, home: text })),
  states: z.array(z.strictObject({ path: text, digest: text })),
  risky: texts,
});

const PLAN_AGAIN = "Make a new one with `lxdcdk diff --out FILE`.";

/** Reads the content of a file that holds a saved plan. */
export function parseSavedPlan(content: Uint8Array | string): SavedPlan {
  let saved: SavedPlan;
  try {
    saved = JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(Buffer.from(content)));
  } catch (cause) {
    throw new LxdcdkError({ message: "The saved plan is not valid JSON in UTF-8.", mend: PLAN_AGAIN }, { cause });
  }
  if (saved?.version > SAVED_PLAN_VERSION) {
    const message = `The saved plan has version ${saved.version}, but this lxdcdk reads version ${SAVED_PLAN_VERSION}.`;
    throw new LxdcdkError({ message, mend: "Upgrade lxdcdk." });
  }
  if (!savedPlanSchema.safeParse(saved).success) {
    throw new LxdcdkError({ message: "This is not a saved plan, or it is damaged.", mend: PLAN_AGAIN });
  }
  return { ...saved, manifest: parseManifest(JSON.stringify(saved.manifest)) };
}

export function savedPlanOf({ request, plan, tasks }: Program, manifest: Manifest, checkout?: Checkout): SavedPlan {
  const { stacks, replace, restart, snapshot } = request.options;
  const options = { stacks, replace, restart, ...(snapshot && { snapshot }) };
  const [sites, states, risky] = [sitesOf(request), statesOf(tasks), riskyPathsOf(tasks)];
  return {
    version: SAVED_PLAN_VERSION,
    plan,
    manifest,
    options,
    sites,
    states,
    risky,
    ...(checkout?.commit && { checkout }),
  };
}

export function refuseOtherSites(saved: SavedPlan, request: PlanRequest): void {
  refuseAll(
    sitesOf(request).flatMap(({ stack, server, home }) => {
      const site = saved.sites.find((each) => each.stack === stack);
      if (site?.server !== server) return { path: stack, message: "The plan was saved for another server." };
      return site.home === home ? [] : { path: stack, message: `The plan was saved for project "${site.home}".` };
    }),
  );
}

/**
 * Plans the saved changes again. A change can rest on resources that have none of their own, such as the instance
 * that is stopped while its volume is renamed. So all is selected but what has a change or a problem that was not saved.
 */
export async function redraft(
  saved: SavedPlan,
  draft: (selection: Pick<PlanRequest, "paths" | "leftOut">) => Promise<Drafted>,
): Promise<Drafted> {
  const paths = new Set(saved.states.map(({ path }) => path));
  const leftOut = new Set<string>();
  for (;;) {
    const drafted = await draft({ paths, leftOut });
    const { resources, problems } = drafted.context;
    const found = [
      ...resources.filter(({ action }) => action).map(constructPathOf),
      ...problems.map(({ path }) => path),
    ];
    const unsaved = found.filter((path) => path !== undefined).filter((path) => !paths.has(path) && !leftOut.has(path));
    if (unsaved.length === 0) return drafted;
    for (const path of unsaved) leftOut.add(path);
  }
}

export function refuseIfOutdated(saved: SavedPlan, { tasks }: Program): void {
  const [then, now] = [saved.states, statesOf(tasks)];
  const [thenDigests, nowDigests] = [then, now].map((states) => new Set(states.map(({ digest }) => digest)));
  const differing = [...then, ...now].filter(({ digest }) => !thenDigests?.has(digest) || !nowDigests?.has(digest));
  const newlyRisky = riskyPathsOf(tasks).filter((path) => saved.risky && !saved.risky.includes(path));
  const paths = new Set([...differing.map(({ path }) => path), ...newlyRisky]);
  refuseAll([...paths].map((path) => ({ path, message: "It has changed since the plan was saved." })));
}

function refuseAll(problems: readonly Problem[]): void {
  if (problems.length > 0) throw new LxdcdkError(problems.map((problem) => ({ ...problem, mend: PLAN_AGAIN })));
}

function sitesOf({ stacks }: PlanRequest): SavedPlan["sites"] {
  return stacks.map(({ manifest, state, home }) => ({ stack: manifest.name, server: state.server.id, home }));
}

function statesOf(tasks: readonly Task[]): SavedPlan["states"] {
  return tasks.flatMap(({ resource, change }) =>
    change ? { path: change.path, digest: digestOf(resource, change) } : [],
  );
}

function riskyPathsOf(tasks: readonly Task[]): string[] {
  return tasks.flatMap(({ resource, change }) =>
    change && (change.liftsProtection || resource.showsOverwrite !== undefined) ? change.path : [],
  );
}

/**
 * A digest of a change and its live resource. It leaves out wording, which a later release may change, secrets, and the
 * server's own keys.
 */
export function digestOf(
  { live, marker, desired, graph }: Resource,
  { kind, project, pool, name, action, impact, fields, reaches }: Change,
): string {
  const isSecret = (id: FieldId): boolean => [live?.marker, marker].some((each) => each?.declared[id] === SECRET);
  const present = [...(live?.fields ?? [])].filter(
    ([id, value]) => !isServerKey(id) && !isSecret(id) && !graph.secrets.areIn(value),
  );
  const state = {
    kind,
    project,
    pool,
    name,
    action,
    impact,
    made: live?.body.created_at,
    owner: live?.marker?.path,
    // A rebuild in place may change nothing else, and must not be repeated on what has run since.
    started: desired?.mustReplace ? live?.body.last_used_at : undefined,
    present: Object.fromEntries(present),
    fields: Object.fromEntries(fields.map(({ path, before, after }) => [path.join(" "), [before, after]])),
    reaches: reaches.map((reach) => `${reach.project}/${reach.name}`).sort(),
  };
  return createHash("sha256")
    .update(JSON.stringify(sortKeys(state)))
    .digest("hex");
}
