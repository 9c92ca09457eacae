import type { Lifecycle } from "@lxdcdk/core/manifest";
import { constructPathOf, type Draft, titleOf } from "../kinds/draft.js";
import { kindOf } from "../kinds/index.js";
import { groupBy } from "../model/collections.js";
import type { Cast } from "./cast.js";

// A marker can lose `protect` and `removalPolicy`: a snapshot's restore rolls it back, and a ledger can be deleted.
// So a destroy also heeds them in the code, when that is at hand.

export interface Safeguard {
  /** The construct path in the code. */
  readonly path: string;
  readonly lifecycle: Lifecycle;
  /** The live resources that the construct stands for: at its address, or with its path. */
  readonly drafts: readonly Draft[];
  /** What the construct lives in. */
  readonly parent?: Draft;
}

export function safeguardsInCode(cast: Cast): Safeguard[] {
  return cast.request.stacks.flatMap(({ inCode, world, home }) => {
    if (!inCode) return [];
    const scene = cast.sceneOf(world);
    const byPath = groupBy(
      scene.drafts.filter(({ selected }) => selected),
      constructPathOf,
    );
    return inCode.resources.flatMap(({ path, lifecycle, kind, project = home, pool, parent, name }) => {
      if (!lifecycle) return [];
      const { parentKind } = kindOf(kind);
      const atPaths = [path, lifecycle.movedFrom ?? path].flatMap((each) => byPath.get(each) ?? []);
      const drafts = [...new Set([...atPaths, scene.find({ kind, project, pool, parent, name }) ?? []].flat())];
      return {
        path,
        lifecycle,
        drafts,
        parent: parentKind && parent ? scene.find({ kind: parentKind, project, pool, name: parent }) : undefined,
      };
    });
  });
}

export function refuseProtectedInCode(cast: Cast, safeguards: readonly Safeguard[]): void {
  for (const { path, lifecycle, drafts, parent } of safeguards) {
    // Where the marker has `protect` too, the plan's own check reports it.
    if (!lifecycle.protect || drafts.some(({ live }) => live?.marker?.lifecycle?.protect)) continue;
    const doomed = [...drafts, parent].find((draft) => draft?.action === "delete" && !draft.live?.gone);
    if (!doomed) continue;
    cast.problems.push({
      path,
      field: "protect",
      message: `It is protected in the code, and this plan would delete the ${titleOf(doomed)}.`,
      mend: "Declare it without protect first.",
    });
  }
}
