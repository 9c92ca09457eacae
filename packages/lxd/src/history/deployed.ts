import {
  LxdcdkError,
  MANIFEST_VERSION,
  type Manifest,
  type Problem,
  type StackManifest,
  sortKeys,
} from "@lxdcdk/core/manifest";
import { digestOfManifest, historyOf } from "../model/history.js";
import type { PlannedStack } from "../plan/context.js";
import { lastManifestOf } from "./entries.js";
import { manifestFor } from "./manifests.js";
import { stacksAt } from "./rollback.js";

// The code that stacks were last deployed from, as their histories have it.

type Site = Pick<PlannedStack, "manifest" | "state" | "home">;

/** A stack as its last deploy left it. Absent: that did not succeed, or the history lacks its manifest. */
export function lastDeployedOf(site: Site): StackManifest | undefined {
  return lastManifestOf(site, "last entry")?.stacks.find(({ name }) => name === site.manifest.name);
}

/** The manifest of the stacks' last successful deploys. */
export function deployedManifestOf(sites: readonly Site[]): Manifest {
  const manifests = sites.map((site) => {
    const manifest = lastManifestOf(site, "any success");
    if (manifest) return { ...manifest, stacks: stacksAt(manifest, site) };
    throw new LxdcdkError({
      message: `The server has no manifest of stack "${site.manifest.name}".`,
      mend: "Give its code with --app.",
    });
  });
  // A manifest also has the stacks that its own reads from, perhaps in an older version than theirs.
  const own = manifests.flatMap((each, index) =>
    each.stacks.filter(({ name }) => name === sites[index]?.manifest.name),
  );
  const byName = new Map([...manifests.flatMap((each) => each.stacks), ...own].map((each) => [each.name, each]));
  return { version: MANIFEST_VERSION, name: manifests[0]?.name, stacks: [...byName.values()] };
}

/** The code for a backup to hold. A restore deploys it, so a change that has not been deployed would run on the restored data. */
export function manifestToBackUp(sites: readonly Site[], app: Manifest): { manifest: Manifest; notices: Problem[] } {
  const textOf = (resources: unknown): string => JSON.stringify(sortKeys(resources));
  const lasts = sites.map(lastDeployedOf);
  const differing = sites.filter(({ manifest: { name, resources }, state, home }, index) => {
    const entry = historyOf(state, name, home).entries.at(-1);
    const last = lasts[index];
    return last
      ? textOf(last.resources) !== textOf(resources)
      : entry && entry.manifest !== digestOfManifest(manifestFor(name, app));
  });
  const isKnown = differing.length > 0 && lasts.every((last) => last !== undefined);
  const notice = isKnown
    ? { message: "The app is not what was last deployed, so the backup holds the deployed code from the history." }
    : {
        message: "The backup holds this app, which is not known to be what is deployed.",
        mend: "Before a restore, read in its plan which commands would run.",
      };
  return {
    manifest: isKnown ? deployedManifestOf(sites) : app,
    notices: differing.map(({ manifest }) => ({ path: manifest.name, ...notice })),
  };
}
