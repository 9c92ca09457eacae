import { setTimeout } from "node:timers/promises";
import type { Deployment, DeployOptions, Engine, Plan, Problem, WaitOptions } from "@lxdcdk/lxd";
import { assetOf, folderOfApp, type LoadedApp, type LoadOptions, loadApp } from "../app/load.js";
import { withSource, withSources } from "../app/sources.js";
import { selectStacks } from "../app/stacks.js";
import type { SelectionOptions } from "../options.js";
import { renderProblems } from "../render/problems.js";
import { stderr } from "../terminal.js";

export interface Planned {
  readonly deployment: Deployment;
  /** The plan as it is shown. */
  readonly plan: Plan;
  /** It was approved when it was saved, so no other plan may take its place. */
  readonly isSaved?: true;
}

export interface PlannedApp extends Planned {
  readonly app: LoadedApp;
}

export function printNotice(notice: Problem): void {
  stderr.print(renderProblems("notice", [notice]));
}

/** Running the app blocks the event loop, so the app waits up to this long for the listing to begin. */
const HEAD_START_MS = 40;

/** Loads the app while the server is being read, and plans it. */
export async function planApp(
  engine: Engine,
  stacks: readonly string[],
  options: LoadOptions & SelectionOptions & { readonly showMasked?: boolean; readonly rollbackOnFailure?: boolean },
  more: WaitOptions & Pick<DeployOptions, "onlyWithConsent"> = {},
): Promise<PlannedApp> {
  const headStart = Promise.race([engine.prefetch(), setTimeout(HEAD_START_MS)]);
  const app = await loadApp({ ...options, isPlanned: true, headStart });
  const { only, replace, restart, showMasked, onDrift, strict, snapshot, restoreFrom, rollbackOnFailure } = options;
  const names = selectStacks(app.manifest, stacks).map(({ name }) => name);
  const noticeOtherStacks = stacks.length === 0 && only === undefined;
  const selection = {
    stacks: stacks.length > 0 ? names : undefined,
    only,
    replace,
    restart,
    showMasked,
    onDrift,
    strict,
    noticeOtherStacks,
  };
  const assets = (sha256: string): string => assetOf(app, sha256);
  const checkout = folderOfApp(options);
  const deployment = await withSources(
    app,
    engine.plan(app.manifest, {
      ...selection,
      ...more,
      onWait: printNotice,
      assets,
      snapshot,
      restoreFrom,
      rollbackOnFailure,
      checkout,
    }),
  );
  const notices = deployment.plan.notices.map((notice) => withSource(app, notice));
  const warnings = deployment.plan.warnings?.map((warning) => withSource(app, warning));
  return { app, deployment, plan: { ...deployment.plan, notices, ...(warnings && { warnings }) } };
}
