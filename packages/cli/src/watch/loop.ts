import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { existsSync, watch } from "node:fs";
import { dirname } from "node:path";
import { setTimeout } from "node:timers/promises";
import { toned } from "../render/text.js";
import { stderr } from "../terminal.js";
import { isCurrent, recordReads, type Versions, versionOf } from "./reads.js";

// Each run has a process of its own, so that it loads the app afresh, and so that a broken app cannot end the watch.

const IS_RUN = "LXDCDK_WATCH_RUN";
/** An editor saves a file in several steps. */
const SETTLE_MS = 30;

/** Calls `run` now, and again whenever a file that it has read changes, until the process is interrupted. */
export function runOnChange(run: (onImport: (url: string) => void) => Promise<void>): Promise<void> {
  return process.env[IS_RUN] && process.send ? runOnce(run) : supervise();
}

async function runOnce(run: (onImport: (url: string) => void) => Promise<void>): Promise<void> {
  delete process.env[IS_RUN];
  await Promise.all([once(process, "message"), import("@lxdcdk/lxd"), import("@lxdcdk/core"), import("esbuild")]);
  const reads = recordReads();
  try {
    await run(reads.note);
  } catch (error) {
    // A module that is missing may come under any of several names.
    const missing = /Cannot find module '([^']+)'/.exec(String(error))?.[1];
    if (missing) reads.note(dirname(missing), "readdir");
    throw error;
  } finally {
    await new Promise((resolve) => process.send?.(reads.versions(), resolve));
  }
}

async function supervise(): Promise<void> {
  const stopping = new AbortController();
  // The next run is started ahead and waits, so that an edit does not have to wait for Node to start.
  const start = (): ChildProcess =>
    fork(process.argv[1] ?? "", process.argv.slice(2), { env: { ...process.env, [IS_RUN]: "1" } }).on(
      "error",
      () => {},
    );
  let child = start();
  const stop = (): void => {
    stopping.abort();
    child.kill("SIGTERM");
  };
  process.on("SIGINT", stop).on("SIGTERM", stop);

  let versions: Versions = {};
  while (!stopping.signal.aborted) {
    let read: Versions | undefined;
    child.once("message", (message: Versions) => {
      read = message;
    });
    const ended = once(child, "close");
    child.send("run");
    const [code] = await ended;
    if (stopping.signal.aborted) return;
    // A run that failed may not have come to every file.
    const earlier = code === 0 ? [] : Object.keys(versions).map((path) => [path, versionOf(path, false)]);
    versions = { ...Object.fromEntries(earlier), ...read };
    child = start();
    stderr.print([[], [toned("dim", "Watching for changes. Press Ctrl-C to stop.")], []]);
    await changeTo(versions, stopping.signal);
  }
}

/** Returns once one of these differs. Folders are watched, since many editors save a file by replacing it. */
async function changeTo(versions: Versions, signal: AbortSignal): Promise<void> {
  const entries = Object.entries(versions);
  const nearest = (path: string): string => (existsSync(path) ? path : nearest(dirname(path)));
  while (!signal.aborted) {
    // The folders are chosen again each time, since one may have been created or replaced.
    const folders = entries.map(([path, version]) => nearest(version.startsWith("listed") ? path : dirname(path)));
    const woken = new AbortController();
    const wake = (): void => woken.abort();
    const either = AbortSignal.any([signal, woken.signal]);
    try {
      for (const folder of new Set(folders)) watch(folder, { signal: either }, wake).on("error", wake);
    } catch (error) {
      wake();
      if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    }
    if (!entries.every(isCurrent)) return wake();
    if (!either.aborted) await once(either, "abort");
    await setTimeout(SETTLE_MS);
  }
}
