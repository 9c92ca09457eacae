import { constants, copyFile, mkdir, writeFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import type { Engine, PlanOptions, WaitOptions } from "@lxdcdk/lxd";
import { readUsersFile } from "../app/load.js";
import { renderJson } from "../render/text.js";
import type { Planned, PlannedApp } from "./plan-app.js";

function assetBeside(planFile: string, sha256: string): string {
  return resolve(`${planFile}.assets`, sha256);
}

/** Writes the plan, and beside it the files that it puts in guests, so that another machine can deploy it. */
export async function savePlan(file: string, { app, deployment }: PlannedApp): Promise<void> {
  const saved = deployment.save();
  try {
    await mkdir(dirname(file), { recursive: true });
    for (const [sha256, source] of app.assets) {
      const copy = assetBeside(file, sha256);
      await mkdir(dirname(copy), { recursive: true });
      await copyFile(source, copy, constants.COPYFILE_FICLONE);
    }
    await writeFile(file, renderJson(saved));
  } catch (cause) {
    throw new LxdcdkError(`Cannot save the plan to ${file}: ${(cause as Error).message}.`, { cause });
  }
}

export async function openPlan(
  engine: Engine,
  file: string,
  options: WaitOptions &
    Pick<PlanOptions, "onDrift" | "snapshot" | "strict"> & { readonly rollbackOnFailure?: boolean },
): Promise<Planned> {
  const { parseSavedPlan } = await import("@lxdcdk/lxd");
  const saved = parseSavedPlan(await readUsersFile(file, "Save a plan with `lxdcdk diff --out FILE`."));
  const deployment = await engine.planSaved(saved, { ...options, assets: (sha256) => assetBeside(file, sha256) });
  return { deployment, plan: deployment.plan, isSaved: true };
}
