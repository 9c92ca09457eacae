import { syncBuiltinESMExports } from "node:module";
import { setImmediate, setTimeout } from "node:timers/promises";
import {
  captureSynthesis,
  LxdcdkError,
  type Problem,
  type Synthesis,
  type SynthesisSettings,
} from "@lxdcdk/core/manifest";
import { Activity } from "./activity.js";
import { AsyncCalls } from "./async-calls.js";
import { appFailure, usersLine } from "./failure.js";
import { nativeImport } from "./native-import.js";

/** How long an app may go on after its last top-level statement. */
const GRACE_SECONDS = 5;
const POLL_MS = 5;

const NEVER_ENDS: Problem = {
  message: "The app never ends: a top-level `await` waits for a promise that nothing is left to settle.",
  mend: "Look for a promise that is neither resolved nor rejected on some path.",
};

/**
 * Runs an app until it has ended, and returns what it synthesized. Throws unless it ended well. The app runs in this
 * process, so that what it puts in `process.env` reaches the engine.
 */
export async function runToEnd(
  url: string,
  settings: SynthesisSettings,
): Promise<Synthesis & { readonly withdraw: () => void }> {
  let leftOpen: string[] = [];
  const { receipt, ...result } = await captureSynthesis(settings, async () => {
    leftOpen = await run(url);
  });
  receipt?.refuseChanges();
  const synthesis = { ...result, withdraw: () => receipt?.withdraw() };
  if (leftOpen.length === 0) return synthesis;
  const warning: Problem = {
    message: `The app left ${leftOpen.join(" and ")} open. After ${GRACE_SECONDS} seconds, it is taken to be complete.`,
    mend: "Close or `unref()` what it opens, so that lxdcdk can tell when it has ended.",
  };
  return { ...synthesis, warnings: [...synthesis.warnings, warning] };
}

/** Returns what the app has left open. */
async function run(url: string): Promise<string[]> {
  const activity = new Activity();
  const calls = new AsyncCalls(() => activity.isRunning());
  let failure: LxdcdkError | undefined;
  let endTopLevel = (): void => {};
  const fail = (thrown: unknown): void => {
    failure ??= appFailure(thrown);
    endTopLevel();
  };
  refuseExit(activity, fail);
  const restoreListeners = takeUncaughtExceptions(fail);

  const onIdle = (): void => fail(new LxdcdkError(NEVER_ENDS));
  process.once("beforeExit", onIdle);
  await new Promise<void>((resolve) => {
    endTopLevel = resolve;
    activity.start(() => nativeImport(url)).then(() => resolve(), fail);
  });
  process.off("beforeExit", onIdle);

  const deadline = performance.now() + GRACE_SECONDS * 1000;
  const isBusy = (): boolean => activity.pending().length > 0 || calls.unfinished() !== undefined;
  // Node reports an unhandled rejection only once the current turn of the event loop is over.
  await setImmediate();
  while (!failure && isBusy() && performance.now() < deadline) await setTimeout(POLL_MS);
  restoreListeners();
  calls.stop();

  const { exitCode } = process;
  process.exitCode = undefined;
  if (failure) throw failure;
  if (Number(exitCode ?? 0) !== 0) throw new LxdcdkError(`The app failed: it set process.exitCode to ${exitCode}.`);
  const leftOpen = activity.pending();
  const source = calls.unfinished();
  // A function that waits only for a timer with `unref()` is meant to run in the background.
  if (source !== undefined && (leftOpen.length > 0 || !activity.hasTimer())) {
    throw new LxdcdkError({
      source,
      message: `This call of an async function has not returned ${GRACE_SECONDS} seconds after the rest of the app ended.`,
      mend: "Put `await` before it. If it is meant to run in the background, stop it at the end of the app.",
    });
  }
  // An app that has left something open may still call `process.exit`.
  if (leftOpen.length === 0) activity.stop();
  return leftOpen;
}

/** Makes `process.exit` throw in the app, where it would end the command as if that had done its work. */
function refuseExit(activity: Activity, fail: (error: LxdcdkError) => void): void {
  const { exit } = process;
  process.exit = (...args) => {
    if (!activity.isRunning()) return Reflect.apply(exit, process, args);
    const error = new LxdcdkError({
      source: usersLine(new Error().stack ?? ""),
      message: `The app called process.exit(${args[0] ?? ""}), so it may not be complete.`,
      mend: "Let the app run to its end, or throw an error to stop it.",
    });
    fail(error);
    throw error;
  };
  // For `import { exit } from "node:process"`.
  syncBuiltinESMExports();
}

/** Gives uncaught exceptions and unhandled rejections to `listener` alone, until the returned function is called. */
function takeUncaughtExceptions(listener: (thrown: unknown) => void): () => void {
  const others = process.listeners("uncaughtException");
  process.removeAllListeners("uncaughtException").on("uncaughtException", listener);
  return () => {
    process.off("uncaughtException", listener);
    for (const other of others) process.on("uncaughtException", other);
  };
}
