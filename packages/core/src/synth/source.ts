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

/** The innermost line of the user's own code, as `main.ts:12`. */
export function sourceLine(trace: Trace | undefined): string | undefined {
  for (const [, location = "", line] of trace?.stack?.matchAll(FRAME) ?? []) {
    const file = location.startsWith("file:") ? fileURLToPath(location) : location;
    if (!isAbsolute(file) || file.startsWith(OWN_FOLDER) || /[\\/]node_modules[\\/]/.test(file)) continue;
    return `${relative(process.cwd(), file)}:${line}`;
  }
  return undefined;
}

/** The line of the user's code that made a construct. */
export function sourceOf(construct: IConstruct): string | undefined {
  return sourceLine((construct as { [TRACE]?: Trace })[TRACE]);
}
