import type { Manifest, ResourceManifest } from "@lxdcdk/core/manifest";
import { type Deployment, planDeployment, type WaitOptions } from "../apply/deployment.js";
import { type Prepared, planOf } from "../apply/prepared.js";
import { manifestToBackUp } from "../history/deployed.js";
import { assetIfAny } from "../model/live.js";
import { BackupWriter } from "./folder.js";
import { withExports } from "./plan.js";

export { readBackup } from "./folder.js";

/** Plans the exports. Applying the plan writes the folder, which is a backup only if all of them succeed. */
export async function planBackup(
  prepared: Prepared,
  app: Manifest,
  folder: string,
  wait: WaitOptions,
): Promise<Deployment> {
  const writer = new BackupWriter(folder);
  await writer.check();
  const plan = async (each: Prepared) => withExports(await planOf(each), writer);
  const deployment = await planDeployment({ ...prepared, exports: true }, { plan, isUnrecorded: true }, wait);

  const selected = prepared.stacks.filter((stack) => stack.selected);
  const { manifest, notices } = manifestToBackUp(selected, app);
  const { state } = prepared.stacks[0] ?? {};
  const wanted = new Set(manifest.stacks.flatMap(({ resources }) => resources.flatMap(assetsOf)));
  const assets = new Map(
    [...wanted].flatMap((sha256): [string, string][] => {
      const file = state && assetIfAny(state, sha256);
      return file === undefined ? [] : [[sha256, file]];
    }),
  );
  const lacking = {
    message: "The app's source files are not at hand, so a restore needs the code for any that it must write again.",
  };
  const stacks = selected.map((stack) => stack.manifest.name);
  return {
    plan: {
      ...deployment.plan,
      notices: [...deployment.plan.notices, ...notices, ...(assets.size < wanted.size ? [lacking] : [])],
    },
    save: deployment.save,
    async apply(options = {}) {
      const result = await deployment.apply(options);
      const ok = result.outcomes.every(({ status }) => status === "done");
      if (ok) await writer.finish(manifest, stacks, assets);
      return { ...result, ok };
    },
  };
}

/**
 * The SHA-256 of each source file of a file in a guest, or of an image. The file in `fromBackup` is left out, since the
 * backup holds what was made from it.
 */
function assetsOf({ spec }: ResourceManifest): string[] {
  const { asset, rootfs } = (spec.source ?? spec) as Record<string, unknown>;
  return [asset, rootfs].filter((sha256) => typeof sha256 === "string");
}
