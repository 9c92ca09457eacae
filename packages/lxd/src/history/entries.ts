import { LxdcdkError, type Manifest, type Problem } from "@lxdcdk/core/manifest";
import {
  type History,
  type HistoryHeading,
  historyName,
  historyOf,
  keepsManifestOf,
  manifestOf,
  type RecordedChange,
  type StoredEntry,
} from "../model/history.js";
import type { PlannedStack } from "../plan/context.js";
import type { Plan, StackEntry } from "../plan/types.js";
import { lacksCommit } from "./checkout.js";

// A history as people see it: in `lxdcdk history`, and at the head of a plan.

/** One run that wrote to a stack. */
export interface HistoryEntry extends HistoryHeading {
  /** The first 50, with the failed ones in front. */
  readonly changes: readonly RecordedChange[];
  readonly changeCount: number;
  /** The name of the snapshots that it took. */
  readonly snapshot: string | null;
  /** Of a rollback: the number of the entry that it went back to. 0 stands for the time before the first. */
  readonly to: number | null;
  /** The history still has its manifest, so a rollback to it needs no code. */
  readonly hasManifest: boolean;
}

type Site = Pick<PlannedStack, "manifest" | "state" | "home">;

function whyUnreadable({ manifest: { name }, home }: Site, { unreadable }: History): Problem | undefined {
  const subject = `The history of stack "${name}"`;
  if (unreadable === "newer") return { message: `${subject} was written by a newer lxdcdk.`, mend: "Upgrade lxdcdk." };
  const message = `${subject} cannot be read: the profile ${historyName(name, home)} has been edited.`;
  return unreadable && { message, mend: "The next deploy that writes starts a new history." };
}

/** A stack's history, or an error that says why it cannot be read. */
export function readableHistory(site: Site): History {
  const history = historyOf(site.state, site.manifest.name, site.home);
  const problem = whyUnreadable(site, history);
  if (problem) throw new LxdcdkError(problem);
  return history;
}

function headingOf({ number, command, time, user, host, commit, dirty, outcome }: StoredEntry): HistoryHeading {
  return { number, command, time, user, host, commit, dirty, outcome };
}

/** Newest first. */
export function entriesOf(site: Site): HistoryEntry[] {
  const history = readableHistory(site);
  const { name } = site.manifest;
  const isDeployed = site.state.resources.some(({ marker }) => marker?.stack === name && marker.home === site.home);
  if (history.entries.length === 0 && !isDeployed) throw new LxdcdkError(`No stack "${name}" is deployed.`);
  return history.entries.toReversed().map((entry) => ({
    ...headingOf(entry),
    changes: entry.changes,
    changeCount: entry.changeCount,
    snapshot: entry.snapshot ?? null,
    to: entry.rollback?.to ?? null,
    hasManifest: keepsManifestOf(history, entry),
  }));
}

/** The manifest that a stack was last left with. After a deploy that failed, only "any success" gives one. */
export function lastManifestOf(
  { state, manifest, home }: Site,
  which: "last entry" | "any success",
): Manifest | undefined {
  const history = historyOf(state, manifest.name, home);
  const last = history.entries.findLast(({ outcome }) => which === "last entry" || outcome === "succeeded");
  return last && manifestOf(history, last);
}

/** What the histories add to a plan. `folder` is the app's. */
export async function remarksOn(
  stacks: readonly PlannedStack[],
  folder: string | undefined,
): Promise<Pick<Plan, "lastDeploys" | "rollbackTo" | "notices">> {
  const [lastDeploys, rollbackTo]: [StackEntry[], StackEntry[]] = [[], []];
  const noticesOf = async (stack: PlannedStack): Promise<Problem[]> => {
    const { name } = stack.manifest;
    const history = historyOf(stack.state, name, stack.home);
    const [last, target] = [history.entries.at(-1), stack.rollback?.target];
    if (last) lastDeploys.push({ stack: name, ...headingOf(last) });
    if (target) rollbackTo.push({ stack: name, ...headingOf(target) });
    // Removing a part takes no code.
    const deployed = history.entries.findLast(({ command }) => command !== "destroy");
    if (folder === undefined || !deployed?.commit || !(await lacksCommit(folder, deployed.commit)))
      return [whyUnreadable(stack, history) ?? []].flat();
    return [
      {
        message: `This checkout is behind: it lacks the commit ${deployed.commit.slice(0, 12)}, from which ${deployed.user} deployed stack "${name}". This plan may undo that deploy.`,
        mend: "Pull or merge that commit first. In a shallow clone, fetch more history.",
      },
    ];
  };
  const notices = (await Promise.all(stacks.filter(({ selected }) => selected).map(noticesOf))).flat();
  return { notices, ...(lastDeploys.length > 0 && { lastDeploys }), ...(rollbackTo.length > 0 && { rollbackTo }) };
}
