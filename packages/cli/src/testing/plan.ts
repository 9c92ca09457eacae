import type { App, Stack } from "@lxdcdk/core";
import { LxdcdkError, type Manifest } from "@lxdcdk/core/manifest";
import { type Change, IMPACTS, type Impact, type Plan, planBetween as planManifests } from "@lxdcdk/lxd";
import { renderPlan } from "../render/plan.js";
import { count, paint } from "../render/text.js";
import { fail } from "./failure.js";
import { synth } from "./synth.js";
import type { Synthesized } from "./synthesized.js";

type Version = App | Stack | Synthesized;

/**
 * The plan that takes one version of an app to another, with no server. It assumes that `before` is deployed and
 * running, that nobody has changed it by hand, and that whatever the app only names exists.
 */
export function planBetween(before: Version, after: Version): ExpectedPlan {
  return new ExpectedPlan(planManifests(manifestOf(before), manifestOf(after)));
}

function manifestOf(version: Version): Manifest {
  return ("node" in version ? synth(version) : version).manifest;
}

/** What a deploy would do, with assertions that work under any test runner. */
export class ExpectedPlan {
  /** The changes, as in `lxdcdk diff --json`. */
  readonly changes: readonly Change[];
  readonly #plan: Plan;

  constructor(plan: Plan) {
    this.#plan = plan;
    this.changes = plan.changes;
  }

  /** Fails if anything but ownership markers would be written. */
  assertNoChanges(): void {
    const changes = this.changes.filter(({ markerOnly, action }) => !markerOnly || action !== "update");
    if (changes.length > 0) this.#fail(this.assertNoChanges, "Expected no changes", changes);
  }

  /** Fails if a change has a worse impact. With `"next-boot"`, nothing is restarted and no data is lost. */
  assertImpactAtMost(worst: Impact): void {
    if (!IMPACTS.includes(worst)) {
      throw new LxdcdkError({ message: `"${worst}" is not an impact.`, mend: `Use one of ${IMPACTS.join(", ")}.` });
    }
    const changes = this.changes.filter(({ impact }) => IMPACTS.indexOf(impact) > IMPACTS.indexOf(worst));
    if (changes.length > 0) this.#fail(this.assertImpactAtMost, `Expected no impact worse than ${worst}`, changes);
  }

  /** The plan as `lxdcdk diff` prints it. */
  toString(): string {
    return paint(renderPlan(this.#plan));
  }

  #fail(assertion: (...args: never[]) => void, expectation: string, changes: readonly Change[]): never {
    const details = paint(renderPlan({ ...this.#plan, changes }));
    return fail(assertion, [`${expectation}, but found ${count(changes.length, "change")}:`, "", details]);
  }
}
