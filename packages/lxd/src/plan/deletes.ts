import { inverted } from "../model/collections.js";
import { awaitDeletes } from "../provider/proposal.js";
import { allUsersOf, isRealChange, relocationOf } from "../provider/resource.js";
import type { PlanContext } from "./context.js";
import { type Draft, runRules } from "./draft.js";
import { isLeftOver } from "./match.js";

// Deletes come last. This finds those that a change cannot do without.

/** Has each change wait for the deletes that free what it needs. */
export function awaitFreed({ graphs }: PlanContext): void {
  for (const { resources } of graphs) {
    const deleted = resources.filter(({ action }) => action === "delete");
    if (deleted.length === 0) continue;
    const holders = inverted(deleted.map((draft) => [draft, claimsOf(draft, "before")]));
    const leftovers = deleted.filter(isLeftOver);
    for (const draft of resources.filter((each) => each.desired && isRealChange(each))) {
      // The server renames and moves most kinds only while nothing uses them.
      const users = relocationOf(draft) ? allUsersOf(draft) : [];
      const freeing = claimsOf(draft, "after").flatMap((claim) => holders.get(claim) ?? []);
      // A leftover serves nobody, and may hold what the same change is about to try again.
      const inTheWay = leftovers.filter((each) => each.kind === draft.kind || draft.graph.users(draft).includes(each));
      runRules(draft, [() => awaitDeletes(new Set([...users, ...freeing, ...inTheWay]))]);
    }
  }
}

function claimsOf(draft: Draft, when: "before" | "after"): string[] {
  const { kind, address } = draft;
  const { namedServerWide, parentKind, markerHost } = kind.facts;
  // A listen address, and on some servers a record's name, is taken whichever network or zone has it.
  const claimsName = namedServerWide || (parentKind !== undefined && !markerHost);
  const name = claimsName ? [`name in ${parentKind ?? kind.name} ${address.name}`] : [];
  return [...name, ...(kind.review?.claims?.(draft, when) ?? [])];
}
