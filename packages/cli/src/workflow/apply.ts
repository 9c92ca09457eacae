import type { ApplyOptions, ApplyResult, Deployment } from "@lxdcdk/lxd";
import type { LoadedApp } from "../app/load.js";
import { withSources } from "../app/sources.js";
import { EXIT } from "../exit-codes.js";
import type { SelectionOptions, WriteOptions } from "../options.js";
import { outputsByStack } from "../render/outputs.js";
import { renderPlan } from "../render/plan.js";
import { renderResult } from "../render/result.js";
import { renderJson, toned } from "../render/text.js";
import { stderr, stdout } from "../terminal.js";
import { obtainConsent } from "./consent.js";
import type { Planned } from "./plan-app.js";
import { startProgress } from "./progress.js";

/** Shows the plan, gets consent, applies it and reports. */
export async function confirmAndApply(
  { deployment, plan, app }: Planned & { readonly app?: LoadedApp },
  { yes = false, json, concurrency, snapshot, restart, allowDataLoss, adopt }: ApplyFlags,
): Promise<void> {
  (json ? stderr : stdout).print(renderPlan(plan));
  const consent = await obtainConsent(plan, { restart, allowDataLoss, adopt }, yes);
  if (!consent) {
    process.exitCode = EXIT.consentMissing;
    return;
  }
  if (plan.changes.length > 0) stderr.print([[]]);

  const startedAt = performance.now();
  const applying = applyWithProgress(deployment, { consent, concurrency, snapshot });
  const result = await (app ? withSources(app, applying) : applying);
  if (!result.ok) process.exitCode = EXIT.error;
  if (json) {
    const outcomes = result.outcomes.map(({ change, ...outcome }) => ({ ...change, ...outcome }));
    const outputs = outputsByStack(result.outputs);
    stdout.write(renderJson({ version: plan.version, ...result, outcomes, outputs, notices: plan.notices }));
    return;
  }
  const summary = renderResult(result, { milliseconds: performance.now() - startedAt, sourceOf: app?.sourceOf });
  if (summary.length > 0) stdout.print([[], ...summary]);
}

export interface ApplyFlags extends WriteOptions, SelectionOptions {
  readonly snapshot?: boolean;
}

async function applyWithProgress(deployment: Deployment, options: ApplyOptions): Promise<ApplyResult> {
  const progress = await startProgress(deployment.plan.changes.length);
  const stopping = new AbortController();
  let firstSignalAt = 0;
  const interrupt = (): void => {
    if (!stopping.signal.aborted) {
      firstSignalAt = performance.now();
      stopping.abort();
      progress.say([toned("yellow", "Interrupted. What is under way will end, and nothing new starts."), PRESS_AGAIN]);
    } else if (performance.now() - firstSignalAt > ECHO_MILLISECONDS) {
      progress.close();
      stderr.print([[toned("yellow", "Stopped at once."), " Run the command again to finish what was under way."]]);
      process.exit(EXIT.error);
    }
  };
  process.on("SIGINT", interrupt).on("SIGTERM", interrupt);
  try {
    return await deployment.apply({ ...options, signal: stopping.signal, onEvent: progress.onEvent });
  } finally {
    process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
    progress.close();
  }
}

const PRESS_AGAIN = " Press Ctrl-C again to stop at once.";
/** `npx` and `npm run` pass on the signal that the terminal has already sent, so one Ctrl-C can arrive twice. */
const ECHO_MILLISECONDS = 200;
