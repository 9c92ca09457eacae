import { createWriteStream } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { LxdcdkError, literalGlob, type Problem, type StackManifest } from "@lxdcdk/core/manifest";
import { readFile } from "../client/index.js";
import { readableHistory } from "../history/entries.js";
import { manifestToReturnTo, rollbackTo, stacksAt } from "../history/rollback.js";
import { DEFAULT_PROJECT } from "../model/address.js";
import { assetIfAny } from "../model/live.js";
import type { PlannedStack } from "../plan/context.js";
import { conclude, type Program } from "../plan/planner.js";
import { type Consent, missingConsent } from "../plan/types.js";
import { constructPathOf, isRealChange } from "../provider/resource.js";
import type { ApplyResult, Outcome, RollbackResult } from "./events.js";
import { checkPreconditions } from "./executor.js";
import { draftOf, observationsOf, observeAgain, type Prepared } from "./prepared.js";
import { type LeasedRun, runRecorded } from "./recorded.js";

// `--rollback-on-failure`: undoes what one run did, under the lease that it still holds.

/** A stack as the last successful deploy left it. One that is new was empty. */
function formerVersionOf(stack: PlannedStack): Pick<PlannedStack, "manifest" | "rollback"> {
  const { name } = stack.manifest;
  const history = readableHistory(stack);
  const { entries } = history;
  const last = entries.findLast(({ outcome }) => outcome === "succeeded");
  const rollback = rollbackTo({ to: last?.number ?? 0, from: entries.at(-1)?.number ?? 0, data: false }, entries);
  const manifest = manifestToReturnTo(name, history, rollback);
  return { rollback, manifest: stacksAt(manifest, stack).find((each) => each.name === name) as StackManifest };
}

function changedStacks({ request, plan }: Program): PlannedStack[] {
  return request.stacks.filter(
    ({ manifest, selected }) => selected && plan.changes.some(({ stack }) => stack === manifest.name),
  );
}

/** Throws unless each stack has a version to go back to, and says what a rollback could not undo. */
export function reviewUndo(program: Program): Problem[] {
  for (const stack of changedStacks(program)) {
    const { name } = stack.manifest;
    const isDeployed = stack.state.resources.some(({ marker }) => marker?.stack === name && marker.home === stack.home);
    if (formerVersionOf(stack).rollback?.target || !isDeployed) continue;
    throw new LxdcdkError({
      message: `The history of stack "${name}" has no successful deploy, so --rollback-on-failure has none to go back to.`,
      mend: "Deploy it once without that flag. --snapshot still gives a way back for its data.",
    });
  }
  return program.resources
    .filter(({ impact, keepsOld, kind }) => impact === "data-loss" && !keepsOld && kind.api)
    .map((resource) => ({ path: constructPathOf(resource), message: "A rollback cannot bring its data back." }));
}

export async function undoIfFailed(
  program: Program,
  before: Prepared,
  run: LeasedRun,
  attempt: () => Promise<ApplyResult>,
): Promise<ApplyResult> {
  const folder = await mkdtemp(join(tmpdir(), "lxdcdk-undo-"));
  try {
    const saved = await saveSources(program, before, folder);
    const result = await attempt();
    if (!result.outcomes.some(({ status }) => status === "failed") || run.options.signal?.aborted) return result;
    const rollback = await undo(result.outcomes, before, run, saved).catch((error: unknown): RollbackResult => {
      if (!LxdcdkError.is(error)) throw error;
      return { ok: false, outcomes: [], notices: error.problems };
    });
    return { ...result, rollback };
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** The app no longer has the former source of a file that it changes, so that is read from the guest first. */
async function saveSources(program: Program, before: Prepared, folder: string): Promise<Map<string, string>> {
  const saved = new Map<string, string>();
  const changed = new Map(
    program.resources.filter(isRealChange).map((it) => [it.live?.marker?.path, it.live?.address]),
  );
  for (const stack of before.stacks.filter(({ selected }) => selected)) {
    const isChanged = program.plan.changes.some((change) => change.stack === stack.manifest.name);
    for (const { path, spec } of isChanged ? formerVersionOf(stack).manifest.resources : []) {
      const { project = DEFAULT_PROJECT, parent, name = "" } = changed.get(path) ?? {};
      const { asset } = spec;
      if (typeof asset !== "string" || parent === undefined || saved.has(asset) || assetIfAny(stack.state, asset))
        continue;
      // The rollback's plan checks the copy, and says so if it is missing or was edited in the guest.
      const content = await readFile(stack.state.client, { project, name: parent }, name).catch(() => undefined);
      if (!content) continue;
      await pipeline(content, createWriteStream(join(folder, asset)));
      saved.set(asset, join(folder, asset));
    }
  }
  return saved;
}

async function undo(
  outcomes: readonly Outcome[],
  before: Prepared,
  run: LeasedRun,
  saved: ReadonlyMap<string, string>,
): Promise<RollbackResult> {
  const touched = outcomes.filter(({ status }) => status !== "skipped").map(({ change }) => change);
  const now = await observeAgain(before);
  const states = new Map(
    observationsOf(now).map((state) => [state, state.withAssets((it) => saved.get(it) ?? state.asset(it))]),
  );
  const stacks = now.stacks.map((stack) => {
    const selected = stack.selected && touched.some((change) => change.stack === stack.manifest.name);
    return {
      ...stack,
      selected,
      state: states.get(stack.state) ?? stack.state,
      ...(selected && formerVersionOf(stack)),
    };
  });
  const formerPaths = stacks
    .flatMap(({ manifest, rollback }) => (rollback ? manifest.resources : []))
    .flatMap(({ path, lifecycle }) => (touched.some((change) => change.path === lifecycle?.movedFrom) ? path : []));
  const paths = new Set([...touched.map(({ path }) => path), ...formerPaths]);
  const consent = consentToUndo(run.options.consent ?? {}, touched, formerPaths);

  // What the run's consent does not cover is left as it is, and so is what cannot be undone.
  const [leftOut, notices]: [Set<string>, Problem[]] = [new Set(), []];
  for (;;) {
    const prepared = {
      ...now,
      stacks,
      options: {},
      backup: undefined,
      leftOut: undefined,
      paths: new Set([...paths].filter((path) => !leftOut.has(path))),
    };
    const drafted = await draftOf(prepared);
    const program = drafted.context.problems.length === 0 ? conclude(drafted) : undefined;
    const obstacles = program
      ? missingConsent(program.plan, consent).map(({ change }) => ({
          path: change.path,
          message: `Its ${change.action} would need consent that this run does not have.`,
        }))
      : drafted.context.problems;
    if (program && obstacles.length === 0) {
      checkPreconditions(program, consent);
      await run.options.onRollback?.(program.plan);
      const result = await runRecorded(program, prepared, prepared, {
        ...run,
        options: { ...run.options, consent, snapshot: false, failFast: false },
      });
      return { ok: result.outcomes.every(({ status }) => status === "done"), outcomes: result.outcomes, notices };
    }
    const fresh = obstacles.filter(({ path = "" }) => paths.has(path) && !leftOut.has(path));
    if (fresh.length === 0) throw new LxdcdkError(obstacles);
    for (const { path = "", message, ...rest } of fresh) {
      leftOut.add(path);
      notices.push({ ...rest, path, message: `It is left as it is. ${message}` });
    }
  }
}

/** What a change was allowed to do, its undoing may do too, and an instance that the run made may be deleted. */
function consentToUndo(given: Consent, changes: readonly Outcome["change"][], formerPaths: readonly string[]): Consent {
  const globsOf = (test: (change: Outcome["change"]) => boolean): string[] =>
    changes.filter(test).map(({ path }) => literalGlob(path));
  const isDisruptive = ({ impact }: Outcome["change"]): boolean => impact === "restart" || impact === "data-loss";
  return {
    adopt: given.adopt,
    restart: [
      ...(given.restart ?? []),
      ...globsOf(isDisruptive),
      ...(changes.some(isDisruptive) ? formerPaths.map(literalGlob) : []),
    ],
    allowDataLoss: [
      ...(given.allowDataLoss ?? []),
      ...globsOf(({ kind, action }) => kind === "instance" && (action === "create" || action === "replace")),
    ],
  };
}
