import { LxdcdkError, type Manifest, type StackManifest } from "@lxdcdk/core/manifest";
import {
  digestOfManifest,
  HISTORY_LIMITS,
  type History,
  manifestOf,
  type RollbackRecord,
  type StoredEntry,
} from "../model/history.js";
import type { Rollback } from "../plan/context.js";
import { manifestFor } from "./manifests.js";

// Works out from a history what a rollback goes back to.

export interface RollbackChoice {
  /** The number of the entry to go back to. @default the newest successful deploy before the last */
  readonly to?: number;
  /** Also restore the snapshots that the undone deploys took first. @default false */
  readonly data?: boolean;
}

export function chooseRollback(stack: string, { entries }: History, choice: RollbackChoice): Rollback {
  const last = entries.at(-1);
  if (!last) {
    throw new LxdcdkError({
      message: `Stack "${stack}" has no history, so there is no deploy to go back to. It is not deployed, was last deployed by an earlier lxdcdk, or its history was deleted.`,
      mend: "The next deploy that writes starts a history. Until then, deploy the code of the version that you want.",
    });
  }
  const resumed =
    last.outcome !== "succeeded" && (choice.to ?? last.rollback?.to) === last.rollback?.to ? last.rollback : undefined;
  const record: RollbackRecord = {
    to: resumed?.to ?? choice.to ?? entryBefore(stack, entries, last).number,
    from: resumed?.from ?? last.number,
    // Half of the data may be back already. A rollback that failed may be tried again without it, by --to.
    data: choice.data === true || (resumed?.data === true && choice.to === undefined),
  };
  const target = entries.find(({ number }) => number === record.to);
  const mend = `\`lxdcdk history ${stack}\` lists them.`;
  if (!target && resumed?.to !== 0)
    throw new LxdcdkError({ message: `The history of stack "${stack}" has no entry ${record.to}.`, mend });
  if (target && target.outcome !== "succeeded")
    throw new LxdcdkError({
      message: `Entry ${record.to} did not succeed, so the stack never was as it says.`,
      mend: `Choose one that did: ${mend}`,
    });
  return { ...rollbackTo(record, entries), ...(record.data && snapshotsAfter(entries, record)) };
}

export function rollbackTo(record: RollbackRecord, entries: readonly StoredEntry[]): Rollback {
  const entryOf = (wanted: number): StoredEntry | undefined => entries.find(({ number }) => number === wanted);
  return { ...record, id: `${record.to} ${entryOf(record.from)?.time}`, target: entryOf(record.to) };
}

/** A rollback that has finished counts as the deploy that it went back to. */
function entryBefore(stack: string, entries: readonly StoredEntry[], entry: StoredEntry): StoredEntry {
  const position = entry.outcome === "succeeded" ? (entry.rollback?.to ?? entry.number) : entry.number;
  const original = position < entry.number && entries.find(({ number }) => number === position);
  if (original) return entryBefore(stack, entries, original);
  const found = entries.findLast(({ number, outcome }) => number < position && outcome === "succeeded");
  if (found) return found;
  throw new LxdcdkError({
    message: `The history of stack "${stack}" has no successful deploy before entry ${position || 1}, so there is none to go back to.`,
    mend: "Deploy the code of the version that you want.",
  });
}

function snapshotsAfter(
  entries: readonly StoredEntry[],
  { to, from }: RollbackRecord,
): Pick<Rollback, "snapshots" | "uncovered"> {
  const undone = entries.filter(({ number }) => number > to && number <= from);
  const uncovered = undone.find(({ snapshot }) => snapshot === undefined)?.number;
  const snapshots = undone.flatMap(({ number, snapshot = [] }) => (number < (uncovered ?? Infinity) ? snapshot : []));
  if (snapshots.length > 0 && undone[0]?.number === to + 1) return { snapshots, uncovered };
  throw new LxdcdkError({
    message: `No snapshots were taken by the first deploy after entry ${to}, so there is no data to go back to.`,
    mend: "Roll back without --data, or restore a backup. A deploy takes snapshots with --snapshot.",
  });
}

/** The manifest to go back to: from the history, or from the app if that is the same version. */
export function manifestToReturnTo(
  stack: string,
  history: History,
  { target, to }: Rollback,
  app?: Manifest,
): Manifest {
  if (!target) return manifestFor(stack, { name: app?.name, stacks: [{ name: stack, resources: [], outputs: {} }] });
  const given = app && manifestFor(stack, app);
  const manifest =
    manifestOf(history, target) ?? (given && digestOfManifest(given) === target.manifest ? given : undefined);
  if (manifest)
    return {
      ...manifest,
      stacks: manifest.stacks.map((each) => (each.name === stack ? withMovesUndone(each, history, to) : each)),
    };
  if (target.manifest === undefined) {
    throw new LxdcdkError({
      message: `Entry ${to} changed only a part of stack "${stack}", and the history does not know what the rest was.`,
      mend: "Choose another with --to, or deploy the code of the version that you want.",
    });
  }
  throw new LxdcdkError({
    message: `The history does not have the manifest of entry ${to}${given ? ", and the app is another version" : ""}. It keeps those of the last ${HISTORY_LIMITS.manifests} versions, unless they are too large, hold a credential in plain text, or have been edited.`,
    mend: `Give that version${target.commit ? `, which is the commit ${target.commit.slice(0, 12)},` : ""} with --app.`,
  });
}

/** A construct that a later deploy moved in the code is to be moved back, and not created again. */
function withMovesUndone(stack: StackManifest, { entries }: History, to: number): StackManifest {
  const moves = entries.flatMap(({ number, moves = [] }) => (number > to ? moves : []));
  const resources = stack.resources.map((resource) => {
    const trail = [resource.path];
    for (const [from, next] of moves) if (from === trail.at(-1)) trail.push(next);
    const movedFrom = trail.findLast((path) => path !== resource.path);
    return movedFrom ? { ...resource, lifecycle: { ...resource.lifecycle, movedFrom } } : resource;
  });
  return { ...stack, resources };
}

/** The stacks of a stored manifest, with those that shared a remote with the named one on the remote where that is now. */
export function stacksAt({ stacks }: Manifest, site: { manifest: StackManifest; home: string }): StackManifest[] {
  const { name, remote } = site.manifest;
  const former = stacks.find((stack) => stack.name === name)?.remote;
  return stacks.map((stack) => ({
    ...stack,
    ...(stack.remote === former && { remote }),
    ...(stack.name === name && { project: site.home }),
  }));
}
