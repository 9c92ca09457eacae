import type { IConstruct } from "constructs";
import type { Problem } from "../manifest/index.js";
import { LxdcdkError } from "../manifest/index.js";
import type { AppliedAspect, Aspect } from "../synth/protocol.js";
import { METADATA } from "../synth/protocol.js";
import { captureTrace, sourceLine, sourceOf } from "../synth/source.js";
import { describeValue } from "../synth/values.js";

/** The aspects of one construct, which apply to it and to everything under it. */
export class Aspects {
  /** The aspects of this construct. */
  static of(scope: IConstruct): Aspects {
    return new Aspects(scope);
  }

  private constructor(private readonly scope: IConstruct) {}

  /** Aspects run at synthesis: those of outer constructs first, then in the order in which they were added. */
  add(...aspects: Aspect[]): void {
    for (const aspect of aspects) {
      if (typeof aspect?.visit !== "function" && typeof aspect?.check !== "function") {
        throw new LxdcdkError({
          source: sourceLine(captureTrace(this.add)),
          message: `An aspect needs a \`visit\` or a \`check\` method, but got ${describeValue(aspect)}.`,
          mend: typeof aspect === "function" ? "Call it, as in `Checks.noPrivilegedContainers()`." : undefined,
        });
      }
      this.scope.node.addMetadata(METADATA.aspect, { aspect, visited: new WeakSet() } satisfies AppliedAspect);
    }
  }
}

/** The errors and warnings of one construct, which synthesis reports with all the others. */
export class Annotations {
  /** The annotations of this construct. */
  static of(construct: IConstruct): Annotations {
    return new Annotations(construct);
  }

  private constructor(private readonly construct: IConstruct) {}

  /** Makes synthesis fail. */
  addError(message: string, details: Pick<Problem, "field" | "mend"> = {}): void {
    this.add(METADATA.error, { ...details, message });
  }

  /** Shows a warning. Synthesis still succeeds. */
  addWarning(message: string, details: Pick<Problem, "field" | "mend"> = {}): void {
    this.add(METADATA.warning, { ...details, message });
  }

  private add(type: string, problem: Problem): void {
    // A plain Construct does not know where it was made, so the line that reports the problem is used.
    const source = sourceOf(this.construct) ?? sourceLine(captureTrace(this.add));
    this.construct.node.addMetadata(type, { ...problem, source });
  }
}
