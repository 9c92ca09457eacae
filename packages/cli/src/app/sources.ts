import { LxdcdkError, type Problem } from "@lxdcdk/core/manifest";
import type { LoadedApp } from "./load.js";

/** The engine knows construct paths. The app knows which line of the user's code made each. */
export function withSource(app: LoadedApp, problem: Problem): Problem {
  if (problem.source !== undefined || problem.path === undefined) return problem;
  const [source, caller] = [app.sourceOf(problem.path), app.callerOf?.(problem.path)];
  return { ...problem, ...(source && { source }), ...(caller && { caller }) };
}

/** Waits for the engine, and adds the user's lines to the problems that it finds. */
export async function withSources<Result>(app: LoadedApp, work: Promise<Result>): Promise<Result> {
  try {
    return await work;
  } catch (cause) {
    if (!LxdcdkError.is(cause)) throw cause;
    const problems = cause.problems.map((problem) => withSource(app, problem));
    throw new LxdcdkError(problems, { cause });
  }
}
