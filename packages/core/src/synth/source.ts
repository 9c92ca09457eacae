import { dirname, isAbsolute, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import type { IConstruct } from "constructs";

export const TRACE: unique symbol = Symbol.for("lxdcdk.trace");

/** A call stack, which V8 turns into text only when `stack` is read. */
export interface Trace {
  readonly stack?: string;
}

/** The calls that led to `callee`. */
export function captureTrace(callee: object): Trace {
  const trace = {};
  Error.captureStackTrace(trace, callee as () => void);
  return trace;
}

const OWN_FOLDER = dirname(fileURLToPath(import.meta.url)).replace(/[\\/]synth$/, "") + sep;
const FRAME = /^\s+at (?:async )?(?:.*? \()?(.+):(\d+):\d+\)?$/gm;

/** The lines of the user's own code, innermost first, as `main.ts:12`. */
function* sourceLines(trace: Trace | undefined): Iterable<string> {
  for (const [, location = "", line] of trace?.stack?.matchAll(FRAME) ?? []) {
    const file = location.startsWith("file:") ? fileURLToPath(location) : location;
    if (!isAbsolute(file) || file.startsWith(OWN_FOLDER) || /[\\/]node_modules[\\/]/.test(file)) continue;
    yield `${relative(process.cwd(), file)}:${line}`;
  }
}

export function sourceLine(trace: Trace | undefined): string | undefined {
  const [innermost] = sourceLines(trace);
  return innermost;
}

/** The line of the user's code that made a construct. */
export function sourceOf(construct: IConstruct): string | undefined {
  return sourceLine((construct as { [TRACE]?: Trace })[TRACE]);
}

/** The line that called the function in which a construct was made. */
export function callerOf(construct: IConstruct): string | undefined {
  const [, caller] = new Set(sourceLines((construct as { [TRACE]?: Trace })[TRACE]));
  return caller;
}
