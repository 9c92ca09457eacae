import { promiseHooks } from "node:v8";
import { usersLine } from "./failure.js";

interface Trace {
  readonly stack?: string;
}

interface Origin {
  readonly made: Trace;
  /** Where something began to wait for the promise. */
  readonly waits: Trace[];
}

/** Enough for Node's hooks, a built-in or an async function, and its caller. */
const FRAMES = 5;
/** The most traces kept for one promise, since V8 counts each `await` of a plain value as a wait for its function. */
const WAITS = 10;

/** Finds the calls of async functions that the user's code made, and that have not returned. */
export class AsyncCalls {
  readonly #unsettled = new Map<Promise<unknown>, Origin>();
  readonly stop: () => void;

  constructor(isApp: () => boolean) {
    const init = (promise: Promise<unknown>, parent: Promise<unknown> | undefined): void => {
      const origin = parent && this.#unsettled.get(parent);
      if (origin && origin.waits.length < WAITS) origin.waits.push(captureTrace(init));
      else if (!parent && isApp()) this.#unsettled.set(promise, { made: captureTrace(init), waits: [] });
    };
    const stop = promiseHooks.createHook({ init, settled: (promise) => void this.#unsettled.delete(promise) });
    this.stop = () => stop();
  }

  /** The line of the outermost such call, as `main.ts:12`. */
  unfinished(): string | undefined {
    const calls = [...this.#unsettled.values()].flatMap(({ made, waits }) => {
      const line = lineOfCall(made);
      return line === undefined ? [] : { line, waits };
    });
    // The loser of a race, such as a timeout, is left running on purpose, and so are the calls that it waits for.
    const hasLoser = calls.some(({ waits }) => waits.some(isRace));
    return calls.find(({ waits }) => !hasLoser || waits.length === 0)?.line;
  }
}

/** The user's line, if a promise was made by a call of an async function. */
function lineOfCall(made: Trace): string | undefined {
  const [callee = "", caller = ""] = framesOf(made);
  // An async function makes its own promise. Others come from a built-in, such as `new Promise`.
  if (/<anonymous>\)$|[ (]node:/.test(callee)) return undefined;
  // V8 makes a promise for each module that has a top-level `await`, and never settles it.
  if (caller.includes("node:internal/modules/")) return undefined;
  return usersLine(caller) ?? usersLine(callee);
}

function isRace(wait: Trace): boolean {
  return framesOf(wait).some((frame) => /\.(race|any) \(<anonymous>/.test(frame));
}

function captureTrace(callee: (...args: never[]) => void): Trace {
  const trace = {};
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = FRAMES;
  Error.captureStackTrace(trace, callee);
  Error.stackTraceLimit = stackTraceLimit;
  return trace;
}

function framesOf(trace: Trace): string[] {
  const [, ...frames] = String(trace.stack).split("\n");
  return frames.filter((frame) => !frame.includes("node:internal/promise_hooks"));
}
