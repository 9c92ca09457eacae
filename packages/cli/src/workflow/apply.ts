import type { ApplyOptions, ApplyResult, Consent, Deployment, Outcome, Plan, Problem, WaitOptions } from "@lxdcdk/lxd";
import type { LoadedApp } from "../app/load.js";
import { withSources } from "../app/sources.js";
import { EXIT } from "../exit-codes.js";
import type { SelectionOptions, WriteOptions } from "../options.js";
import { outputsByStack } from "../render/outputs.js";
import { renderPlan } from "../render/plan.js";
import { renderProblems } from "../render/problems.js";
import { renderResult } from "../render/result.js";
import { renderJson, toned } from "../render/text.js";
import { stderr, stdout } from "../terminal.js";
import { obtainConsent } from "./consent.js";
import { type Planned, printNotice } from "./plan-app.js";
import { startProgress } from "./progress.js";

export interface ApplyFlags extends WriteOptions, SelectionOptions {
  readonly snapshotExpiry?: string;
}

/** Has a plan that is about to be applied wait for another run first. */
export function waiting({ lockTimeout }: WriteOptions): WaitOptions {
  return { awaitLease: { lockTimeout, onNotice: printNotice } };
}

/** Shows the plan, gets consent, applies it and reports. */
export async function confirmAndApply(
  { deployment, plan, app, isSaved }: Planned & { readonly app?: LoadedApp },
  { yes = false, json, concurrency, snapshotExpiry, failFast, lockTimeout, restart, allowDataLoss, adopt }: ApplyFlags,
): Promise<void> {
  const screen = json ? stderr : stdout;
  const flags = { restart, allowDataLoss, adopt };
  screen.print(renderPlan(plan));
  let consent = await obtainConsent(plan, flags, yes);
  if (!consent) {
    process.exitCode = EXIT.consentMissing;
    return;
  }
  if (plan.changes.length > 0) stderr.print([[]]);

  const onReplan = async (next: Plan, isCovered: boolean): Promise<Consent | undefined> => {
    if (isSaved && !isCovered) return undefined;
    screen.print([["Another run has changed the stack meanwhile. The plan is now:"], [], ...renderPlan(next), []]);
    if (!isCovered) consent = await obtainConsent(next, flags, yes);
    return consent;
  };
  const notices = [...plan.notices];
  const onNotice = (notice: Problem): number => notices.push(notice);
  const startedAt = performance.now();
  const applying = applyWithProgress(deployment, {
    consent,
    concurrency,
    snapshotExpiry,
    onRollback: (next) =>
      screen.print([[], [toned("yellow", "The deploy failed. Rolling back:")], [], ...renderPlan(next), []]),
    failFast,
    lockTimeout,
    onReplan,
    onNotice,
  });
  const { replanned: _, ...result } = await (app ? withSources(app, applying) : applying);
  if (!result.ok) process.exitCode = consent ? EXIT.error : EXIT.consentMissing;
  if (!consent) return;
  if (json) {
    const flat = (all: readonly Outcome[]): object[] =>
      all.map(({ change, ...outcome }) => ({ ...change, ...outcome }));
    const outcomes = flat(result.outcomes);
    const rollback = result.rollback && { ...result.rollback, outcomes: flat(result.rollback.outcomes) };
    const outputs = outputsByStack(result.outputs);
    stdout.write(renderJson({ version: plan.version, ...result, outcomes, outputs, rollback, notices }));
    return;
  }
  const summary = renderResult(result, {
    milliseconds: performance.now() - startedAt,
    sourceOf: app?.sourceOf,
    lastDeploys: plan.lastDeploys,
  });
  if (summary.length > 0) stdout.print([[], ...summary]);
}

async function applyWithProgress(deployment: Deployment, options: ApplyOptions): Promise<ApplyResult> {
  let progress = await startProgress(deployment.plan.changes.length);
  const stopping = new AbortController();
  let firstSignalAt = 0;
  const interrupt = (): void => {
    if (!stopping.signal.aborted) {
      firstSignalAt = performance.now();
      stopping.abort();
      progress.say([
        toned("yellow", "Interrupted. The running changes will finish, and no others will start."),
        PRESS_AGAIN,
      ]);
    } else if (performance.now() - firstSignalAt > ECHO_MILLISECONDS) {
      progress.close();
      stderr.print([
        [toned("yellow", "Stopped at once."), " Run the command again to finish the interrupted changes."],
      ]);
      process.exit(EXIT.error);
    }
  };
  process.on("SIGINT", interrupt).on("SIGTERM", interrupt);
  try {
    return await deployment.apply({
      ...options,
      signal: stopping.signal,
      onEvent: (event) => progress.onEvent(event),
      onNotice(notice) {
        for (const line of renderProblems("notice", [notice])) progress.say(line);
        options.onNotice?.(notice);
      },
      async onRollback(plan) {
        progress.close();
        await options.onRollback?.(plan);
        progress = await startProgress(plan.changes.length);
      },
      async onReplan(plan, isCovered) {
        // A question cannot be asked while the progress is being redrawn.
        progress.close();
        const consent = await options.onReplan?.(plan, isCovered);
        progress = await startProgress(consent ? plan.changes.length : 0);
        return consent;
      },
    });
  } finally {
    process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
    progress.close();
  }
}

const PRESS_AGAIN = " Press Ctrl-C again to stop at once.";
/** `npx` and `npm run` pass on the signal that the terminal has already sent, so one Ctrl-C can arrive twice. */
const ECHO_MILLISECONDS = 200;
