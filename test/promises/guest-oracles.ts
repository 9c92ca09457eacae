import type { ApplyResult, Change, Plan } from "@lxdcdk/lxd";
import { expect } from "vitest";
import { COMMAND_LOG, type Item, isOnMount, pathOf } from "./blueprint.js";
import { changeAt, instanceUrlsOf, isInGuest, spotOf } from "./changes.js";
import { type Entry, runsIn } from "./disks.js";
import { isGuestWritten } from "./guest-writes.js";
import { type Run, successorOf } from "./oracles.js";
import { entryAt, isRunning, locate, type Survey, type Thing, urlOf } from "./survey.js";

// What must hold for the files on root disks and volumes, and for the commands in guests.

/** A disk that survives a run keeps every file that the plan does not name, and all that a guest wrote. */
export function expectFilesKept(run: Run, items: readonly Item[]): void {
  const { plan, before, after } = run;
  const placed = plan.changes.filter((change) => ["guest-file", "guest-directory"].includes(change.kind));
  for (const disk of before.values()) {
    const successor = successorOf(disk, run);
    if (!successor) continue;
    for (const [path, entry] of disk.files) {
      if (path === COMMAND_LOG || path.includes("/.lxdcdk-")) continue;
      const changesAt = (things: Survey, { url }: Thing) =>
        placed.filter((change) => {
          const spot = spotOf(change, plan, things);
          return spot?.disk.url === url && spot.path === path;
        });
      const changes = changesAt(after, successor);
      const now = successor.files.get(path);
      const title = `${path} on ${disk.url}`;
      if (changes.length + changesAt(before, disk).length === 0) {
        expect(now, `${title}, which the plan does not name`).toEqual(entry);
      }
      if (!holdsGuestData(disk, path)) continue;
      const writers = changes.filter(({ action }) => action !== "delete" && action !== "release");
      const isWriteOnce = (change: Change) => isDeclaredWriteOnce(change, items);
      if (disk.kind === "instance") {
        const isSeeded = (change: Change) => isWriteOnce(change) && isRecorded(change, run) && !isOnMount(change.name);
        if (writers.some(isSeeded))
          expect(now?.content, `what a guest wrote in write-once ${title}`).toBe(entry.content);
        continue;
      }
      const isAdopted = ({ path }: Change) => run.consent.adopt?.includes(path);
      const mayOverwrite = (change: Change) =>
        !isWriteOnce(change) && (isAdopted(change) || showedAsDrift(change, entry));
      if (!writers.some(mayOverwrite)) {
        const kind = writers.some(isWriteOnce) ? "write-once " : "";
        expect(now?.content, `what a guest wrote in ${kind}${title}`).toBe(entry.content);
      }
      if (!writers.some((change) => isAdopted(change) || isRecorded(change, run))) {
        expect(now?.uid, `the owner of a guest's ${title}`).toBe(entry.uid);
      }
    }
  }
}

function holdsGuestData({ files }: Thing, path: string): boolean {
  return [...files].some(([each, entry]) => `${each}/`.startsWith(`${path}/`) && isGuestWritten(entry));
}

function isDeclaredWriteOnce({ path }: Change, items: readonly Item[]): boolean {
  return items.some((item) =>
    item.guests?.some((guest) => `${pathOf(item)}/${guest.id}` === path && guest.kind === "file" && guest.isWriteOnce),
  );
}

/** Whether the instance had a marker for the file or directory when the plan was made. */
function isRecorded(change: Change, { plan, seen }: Run): boolean {
  const config = instanceUrlsOf(change, plan).flatMap((url) =>
    Object.entries<string>(seen.get(url)?.body.config ?? {}),
  );
  return config.some(([key, value]) => key.startsWith("user.lxdcdk.") && JSON.parse(value).at.name === change.name);
}

/** Whether the plan showed these very bytes as the guest's, and as about to be replaced. */
function showedAsDrift({ fields }: Change, { content }: Entry): boolean {
  return fields.some(
    ({ path, before, cause, note }) =>
      path[0] === "content" && before === content && (cause === "drift" || note === "also changed in the guest"),
  );
}

export function expectOnlyPlannedCommands(run: Run): void {
  const { plan, before } = run;
  const commands = plan.changes.filter(({ kind, action }) => kind === "guest-command" && action !== "delete");
  for (const thing of before.values()) {
    const runs = runsIn(successorOf(thing, run)?.files ?? new Map()).slice(runsIn(thing.files).length);
    const planned = commands.filter((change) => instanceUrlsOf(change, plan).includes(thing.url));
    expect(runs.length, `the runs of commands in ${thing.url}`).toBeLessThanOrEqual(planned.length);
  }
}

/** The changes that failed for want of consent, over a file on a volume at which the plan could not look. */
export function failedBlindly({ outcomes }: ApplyResult, run: Run): Change[] {
  const { plan, seen, before, after } = run;
  const wasHidden = (change: Change): boolean => {
    const [then, now] = [spotOf(change, plan, seen), spotOf(change, plan, after)];
    const volume = [...before.values()].find((disk) => now && successorOf(disk, run) === now.disk);
    if (volume?.kind !== "volume" || !volume.files.has(now!.path)) return false;
    const [instance] = instanceUrlsOf(change, plan).flatMap((url) => seen.get(url) ?? []);
    if (!instance || !isRunning(instance) || changeAt(plan, instance.url)?.action === "replace") return true;
    return then?.disk.url !== now!.disk.url;
  };
  return outcomes
    .filter(
      ({ status, reason = "" }) => status === "failed" && /--adopt|since the plan was made|Plan again/.test(reason),
    )
    .map(({ change }) => change)
    .filter((change) => isInGuest(change) && wasHidden(change));
}

/** The paths of the files and directories that a plan says it could not compare. */
export function uncomparedIn({ notices }: Plan): string[] {
  return notices.filter(({ message }) => message.includes("is not compared with the guest")).map(({ path }) => path!);
}

export function expectGuestsAsDeclared(items: readonly Item[], now: Survey): void {
  for (const item of items) {
    const instance = now.get(urlOf(item))!;
    for (const guest of item.guests ?? []) {
      const title = `${pathOf(item)}/${guest.id}`;
      if (guest.kind === "command") {
        if (isRunning(instance)) expect(runsIn(instance.files), `the run of ${title}`).toContain(guest.word);
        continue;
      }
      const spot = locate(instance, guest.path, now);
      if (spot?.disk !== instance && !isRunning(instance)) continue;
      const content = guest.kind === "file" ? (guest.isWriteOnce ? expect.any(String) : guest.content) : undefined;
      const declared = { content, uid: guest.uid, mode: Number.parseInt(guest.mode, 8) };
      expect(entryAt(spot), `${title} at ${guest.path}`).toEqual(declared);
    }
  }
}
