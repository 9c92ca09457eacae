import { isAbsolute, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";
import { LxdcdkError, type Problem } from "@lxdcdk/core/manifest";
import { withSourceNames } from "./compile.js";

/** Whatever an app threw, as an error that names the user's line. */
export function appFailure(thrown: unknown): LxdcdkError {
  return LxdcdkError.is(thrown) ? thrown : new LxdcdkError(problemsOf(thrown), { cause: thrown });
}

function problemsOf(thrown: unknown): Problem[] {
  if (!(thrown instanceof Error)) return [{ message: `The app threw ${inspect(thrown)}.` }];
  // The compiler runs in another thread, and only the text of its errors comes across.
  const mistakes = [...thrown.message.matchAll(/^(.+):(\d+):\d+: ERROR: (.*)$/gm)];
  if (mistakes.length > 0) {
    return mistakes.map(([, file = "", line, text]) => ({
      source: `${relative(".", file)}:${line}`,
      message: `The app does not compile: ${text}`,
    }));
  }
  const missing = /^__(dirname|filename) is not defined/.exec(thrown.message)?.[1];
  const message = `The app failed: ${missing ? `__${missing} is not defined in an ES module.` : withSourceNames(thrown.message)}`;
  return [{ source: usersLine(thrown.stack ?? ""), message, ...(missing && { mend: `Use import.meta.${missing}.` }) }];
}

/** The innermost line of the user's own code in a stack trace, as `main.ts:12`. */
export function usersLine(stack: string): string | undefined {
  for (const [, place = "", line] of stack.matchAll(/^ +at (?:async )?(?:.*? \()?(.+):(\d+):\d+\)?$/gm)) {
    const file = place.startsWith("file:") ? fileURLToPath(place) : place;
    const isLibrary = file.includes("node_modules") || file.startsWith(import.meta.dirname);
    if (isAbsolute(file) && !isLibrary) return `${relative(".", file)}:${line}`;
  }
  return undefined;
}
