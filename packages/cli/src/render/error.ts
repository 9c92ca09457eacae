import { inspect } from "node:util";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { renderProblems } from "./problems.js";
import { type Line, linesOf, toned } from "./text.js";

export function renderError(error: unknown, debug: boolean): Line[] {
  const unexpected = {
    message: error instanceof Error ? error.message : inspect(error),
    ...(debug ? {} : { mend: "Run again with --debug to see where this came from." }),
  };
  const trace = debug ? linesOf(inspect(error, { depth: 5 })).map((line) => [toned("dim", line)]) : [];
  return [...renderProblems("error", LxdcdkError.is(error) ? error.problems : [unexpected]), ...trace];
}
