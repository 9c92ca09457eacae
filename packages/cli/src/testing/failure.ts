import { AssertionError } from "node:assert";
import { escapeControls } from "../render/text.js";

/** Fails a test under any runner. The stack trace starts at the line that called `assertion`. */
export function fail(assertion: (...args: never[]) => unknown, lines: readonly string[]): never {
  const error = new AssertionError({ message: escapeControls(lines.join("\n")), stackStartFn: assertion });
  // With these present, runners add a comparison of nothing with nothing.
  for (const field of ["actual", "expected"]) Reflect.deleteProperty(error, field);
  throw error;
}
