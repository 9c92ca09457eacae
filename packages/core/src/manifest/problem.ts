/** One thing that is wrong, and how to fix it. */
export interface Problem {
  /** What is wrong. */
  readonly message: string;
  /** The construct path. */
  readonly path?: string;
  /** The property or key, such as `limits.memory`. */
  readonly field?: string;
  /** The line of the user's code, as `main.ts:12`. */
  readonly source?: string;
  /** The line that called the function that `source` is in. */
  readonly caller?: string;
  /** What the user can do about it. */
  readonly mend?: string;
}

const BRAND = Symbol.for("lxdcdk.LxdcdkError");

/** An expected failure, whose message is all that the user needs. It holds every problem that was found. */
export class LxdcdkError extends Error {
  /** Always `"LxdcdkError"`, or the name of a subclass. */
  override readonly name: string = "LxdcdkError";
  /** Each thing that is wrong. */
  readonly problems: readonly Problem[];

  constructor(problems: string | Problem | readonly Problem[], options?: ErrorOptions) {
    const list = typeof problems === "string" ? [{ message: problems }] : [problems].flat();
    super(list.map(describeProblem).join("\n"), options);
    this.problems = list;
    Object.defineProperty(this, BRAND, { value: true });
  }

  /** Like `instanceof`, but also true of errors from another copy of lxdcdk. */
  static is(error: unknown): error is LxdcdkError {
    return error instanceof Error && BRAND in error;
  }
}

function describeProblem({ path, field, source, message, mend }: Problem): string {
  const place = [path, field, source && `(${source})`].filter(Boolean).join(" ");
  return [place && `${place}:`, message, mend].filter(Boolean).join(" ");
}
