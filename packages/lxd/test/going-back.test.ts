import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Manifest } from "@lxdcdk/core/manifest";
import { describe, expect, it, onTestFinished } from "vitest";
import { expiryFrom } from "../src/apply/snapshots.js";
import { BackupWriter, readBackup } from "../src/backup/folder.js";
import { chooseRollback } from "../src/history/rollback.js";
import { devicesHeader } from "../src/kinds/instance/restore.js";
import { digestOfManifest, type History, manifestOf, type StoredEntry, withEntry } from "../src/model/history.js";

const manifestWith = (description: string): Manifest => ({
  version: 1,
  stacks: [{ name: "s", outputs: {}, resources: [{ path: "s/p", kind: "profile", name: "p", spec: { description } }] }],
});

function appended(history: History, more: Partial<StoredEntry>, manifest?: Manifest): History {
  const number = (history.entries.at(-1)?.number ?? 0) + 1;
  const entry: StoredEntry = {
    ...{ number, command: "deploy", time: new Date(number * 1000).toISOString(), user: "u", host: "h" },
    ...{ commit: null, dirty: false, outcome: "succeeded", changes: [], changeCount: 0 },
    manifest: manifest && digestOfManifest(manifest),
    ...more,
  };
  return withEntry(history, entry, manifest);
}

const EMPTY: History = { entries: [], config: {} };
const historyOf = (...entries: Partial<StoredEntry>[]): History =>
  entries.reduce<History>((all, each) => appended(all, each), EMPTY);

describe("a history", () => {
  it("fits in a request of 1 MiB, however long and large its deploys are", () => {
    let history = EMPTY;
    for (let round = 0; round < 60; round++) {
      const changes = Array.from({ length: 50 }, () => ({
        action: "update",
        path: randomBytes(30).toString("hex"),
        status: "done" as const,
      }));
      history = appended(history, { changes }, manifestWith(randomBytes(90_000).toString("base64")));
    }
    expect(JSON.stringify(history.config).length).toBeLessThan(1024 * 1024);
    expect([history.entries.length, history.entries.filter((it) => manifestOf(history, it)).length]).toEqual([50, 5]);
    history = appended(history, {}, manifestWith(randomBytes(110_000).toString("base64")));
    expect(manifestOf(history, history.entries.at(-1)!)).toBeUndefined();
  });

  it("keeps the last success through any number of failures", () => {
    let history = appended(EMPTY, {}, manifestWith("good"));
    for (let round = 0; round < 60; round++) history = appended(history, { outcome: "failed" });
    const { target } = chooseRollback("s", history, {});
    expect(manifestOf(history, target!)).toEqual(manifestWith("good"));
    expect(() => chooseRollback("s", history, { data: true })).toThrow("No snapshots were taken");
  });
});

describe("a rollback's target", () => {
  const rollback = (to: number, from: number, outcome: StoredEntry["outcome"], data = false): Partial<StoredEntry> => ({
    command: "rollback",
    outcome,
    rollback: { to, from, data },
  });

  it.each<[string, Partial<StoredEntry>[], number]>([
    ["is the success before the last entry", [{}, {}, {}], 2],
    ["skips failures", [{}, { outcome: "failed" }, { outcome: "unfinished" }], 1],
    ["is the same after a kill", [{}, {}, {}, rollback(2, 3, "unfinished"), rollback(2, 3, "failed")], 2],
    ["is further back after a rollback", [{}, {}, {}, rollback(2, 3, "succeeded")], 1],
    ["is that rollback after a further deploy", [{}, {}, {}, rollback(2, 3, "succeeded"), {}], 4],
    [
      "is further back after a rollback to a rollback",
      [{}, {}, {}, rollback(2, 3, "succeeded"), {}, rollback(4, 5, "succeeded")],
      1,
    ],
  ])("%s", (_, entries, to) => {
    expect(chooseRollback("s", historyOf(...entries), {}).to).toBe(to);
  });

  it("has the snapshots of the deploys that are undone, also when it resumes without --data", () => {
    const deploys = [{}, { snapshot: "early", outcome: "failed" }, { snapshot: "late" }] as const;
    const first = chooseRollback("s", historyOf(...deploys), { data: true });
    expect(first.snapshots).toEqual(["early", "late"]);
    expect(chooseRollback("s", historyOf(...deploys, rollback(1, 3, "unfinished", true)), {})).toEqual(first);
  });
});

it("reads an expiry as the servers do", () => {
  expect(expiryFrom(Date.parse("2030-01-01T00:00:00Z"), "1y 2m 1w 3d 4H 5M")).toBe("2031-03-11T04:05:00.000Z");
  for (const expiry of ["", "7", "7 days", "0d", "1h"]) expect(() => expiryFrom(0, expiry)).toThrow("is not an expiry");
});

it("overrides the devices of an import as the source of each server reads them", () => {
  const devices = { data: { pool: "fast", source: "a&b" } };
  expect(devicesHeader({ flavor: "incus" }, devices)).toBe("data,pool=fast data,source=a&b");
  const inner = new URLSearchParams(devicesHeader({ flavor: "lxd" }, devices)).get("data");
  expect(Object.fromEntries(new URLSearchParams(inner!))).toEqual(devices.data);
});

it("refuses a backup whose manifest was altered, only if that is the one being deployed", async () => {
  const folder = mkdtempSync(join(tmpdir(), "lxdcdk-backup-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  await new BackupWriter(folder).finish({ ...manifestWith("one"), name: "shop" }, ["s"], new Map());
  await expect(readBackup(folder, { ...manifestWith("one"), name: "other" }, ["s"])).rejects.toThrow(
    'is of the app "shop"',
  );
  writeFileSync(join(folder, "manifest.json"), JSON.stringify(manifestWith("two")));
  await expect(readBackup(folder, manifestWith("two"), ["s"])).rejects.toThrow("has been altered");
  expect(await readBackup(folder, manifestWith("one"), ["s"])).toMatchObject({ archives: [] });
});
