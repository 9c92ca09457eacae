import { setTimeout } from "node:timers/promises";
import {
  type Consent,
  ConsentError,
  type Deployment,
  type Engine,
  LxdcdkError,
  type Plan,
  parseSavedPlan,
} from "@lxdcdk/lxd";
import { expect } from "vitest";
import { type Deployer, expectSuccess, summaryOf } from "../support/deployer.js";
import type { FaultProxy } from "../support/proxy.js";
import type { TestServer } from "../support/servers.js";
import type { Item } from "./blueprint.js";
import { isInGuest } from "./changes.js";
import { Cut } from "./cuts.js";
import type { Dice } from "./dice.js";
import * as guestOracles from "./guest-oracles.js";
import type { History } from "./history.js";
import type { Meddler } from "./meddler.js";
import * as oracles from "./oracles.js";
import { type Survey, survey, untilIdle } from "./survey.js";
import { expectTurnsKept } from "./turn-oracles.js";

/** The daemon lists no operation for a synchronous request that it is still at work on. */
const IN_FLIGHT_MS = 400;

/** A running container cannot take a fresh volume that exactly one other container has and has never mounted. */
const SERVER_QUIRK = "Idmaps of container and storage volume are not identical";

export type Tally = Record<
  "sequences" | "steps" | "saved" | "raced" | "turns" | "changes" | Exclude<End, "done">,
  number
>;

/** `blind`: it needed consent for a file on a volume at which the plan could not look. */
type End = "done" | "refused" | "cut" | "meddled" | "blind";

export interface Outcome {
  readonly end: End;
  /** The paths of the changes that the next plan must show. */
  readonly owed?: readonly string[];
  /** The paths of the files that the plan could not compare. */
  readonly uncompared?: readonly string[];
}

export interface Terms {
  /** `rival`: a second writer makes the same plan, and applies it at the same time. */
  readonly trouble?: "cut" | "meddling" | "rival";
  readonly isSaved?: boolean;
  readonly isDestroy?: boolean;
  readonly items: readonly Item[];
  readonly precious: ReadonlySet<string>;
  readonly owed?: readonly string[];
}

/** Takes one plan from its making to its end, and holds what it did to the oracles. */
export class Applier {
  constructor(
    private readonly server: TestServer,
    private readonly proxy: FaultProxy,
    private readonly deployer: Deployer,
    private readonly dice: Dice,
    private readonly history: History,
    private readonly meddler: Meddler,
    private readonly tally: Tally,
  ) {}

  /** Makes a plan and applies it, with what the terms put in between. */
  attempt(makePlan: (engine: Engine) => Promise<Deployment>, terms: Terms): Promise<Outcome> {
    this.proxy.reset();
    this.tally.steps++;
    return this.deployer.withEngine(async (engine) => {
      const deployment = await makePlan(engine).catch((error) => this.#noteRefusal(error));
      if (!deployment) return { end: "refused" };
      const { plan } = deployment;
      const seen = this.history.now;
      this.history.log.push(...summaryOf(plan).map((line) => `  planned: ${line}`));
      oracles.expectForeignLeftOut(plan, this.history.foreign);
      const paths = plan.changes.map(({ path }) => path);
      expect(paths, "the plan after a change failed for want of consent").toEqual(
        expect.arrayContaining([...(terms.owed ?? [])]),
      );

      const meddle = () => this.meddler.undermine(plan);
      const isMeddled = terms.trouble === "meddling";
      if (terms.trouble === "rival" && plan.changes.length > 0) {
        this.tally.raced++;
        return this.deployer.withEngine(async (other) =>
          this.#apply(racing(deployment, await makePlan(other)), plan, seen, terms),
        );
      }
      if (!terms.isSaved) {
        if (isMeddled) await meddle();
        return this.#apply(deployment, plan, seen, terms);
      }
      this.tally.saved++;
      const saved = parseSavedPlan(JSON.stringify(deployment.save()));
      const isMeddledEarly = isMeddled && this.dice.chance(50);
      if (isMeddledEarly) await meddle();
      return this.deployer.withEngine(async (later) => {
        const loaded = await later.planSaved(saved).catch((error) => {
          expect(isMeddledEarly, `a saved plan is refused, though nothing has changed: ${error.message}`).toBe(true);
          return this.#noteRefusal(error);
        });
        if (!loaded) return { end: "refused" };
        if (!isMeddledEarly) expect(summaryOf(loaded.plan), "a saved plan, made again").toEqual(summaryOf(plan));
        if (isMeddled && !isMeddledEarly) await meddle();
        return this.#apply(loaded, plan, seen, terms);
      });
    });
  }

  #noteRefusal(error: unknown): undefined {
    if (!LxdcdkError.is(error) || error.name !== "LxdcdkError") throw error;
    this.history.log.push(`  refused: ${error.message}`);
    expect(this.proxy.writes, "the writes of a refused plan").toEqual([]);
    this.tally.refused++;
    return undefined;
  }

  /** `plan` is what was shown and approved, also where the deployment was made again from a saved one. */
  async #apply(deployment: Deployment, plan: Plan, seen: Survey, terms: Terms): Promise<Outcome> {
    const { proxy } = this;
    const consent = await this.#negotiateConsent(deployment);
    const cut = terms.trouble === "cut" ? new Cut(this.dice, plan.changes.length) : undefined;
    proxy.hook = cut?.hook;
    const result = await deployment.apply({ consent });
    this.history.log.push(...proxy.writes.map(({ method, url }) => `  wrote: ${method} ${url}`));
    if (cut?.hasHappened) this.history.log.push(`  ${JSON.stringify(cut.fault)}`);
    for (const { change, reason } of result.outcomes) if (reason) this.history.log.push(`  ${change.path}: ${reason}`);
    if (cut?.hasHappened && "afterMs" in cut.fault) await setTimeout(IN_FLIGHT_MS);
    if (!result.ok) await untilIdle(this.server);

    const run = {
      plan,
      consent,
      seen,
      before: this.history.now,
      after: await survey(this.server),
      writes: proxy.writes,
    };
    oracles.expectForeignUntouched(run, this.history.foreign);
    oracles.expectOnlyPlannedWrites(run);
    oracles.expectNoHarm(run, terms.isDestroy ?? false, terms.precious);
    oracles.expectChildrenKept(run);
    guestOracles.expectFilesKept(run, terms.items);
    guestOracles.expectOnlyPlannedCommands(run);

    const isCut = cut?.hasHappened || result.outcomes.some(({ reason }) => reason?.includes(SERVER_QUIRK));
    const owed = guestOracles.failedBlindly(result, run).map(({ path }) => path);
    const end = seen !== run.before ? "meddled" : isCut ? "cut" : owed.length > 0 ? "blind" : "done";
    if (end === "blind") {
      const failed = result.outcomes.filter(({ status, change }) => status === "failed" && !owed.includes(change.path));
      expect(failed.map(({ change, reason }) => `${change.path}: ${reason}`)).toEqual([]);
    } else if (end === "done") {
      expectSuccess(result);
      oracles.expectPlanCarriedOut(run);
    }
    if (seen === run.before) expectTurnsKept(run, terms.items, end === "done");
    this.tally.turns += (plan.rollouts ?? []).flatMap(({ batches }) => batches.flat()).length;
    this.history.followRun(run, end === "done");
    this.tally.changes += plan.changes.length;
    if (end !== "done") this.tally[end]++;
    return { end, owed: end === "blind" ? owed : [], uncompared: guestOracles.uncomparedIn(plan) };
  }

  /** Gives what the plan asks for, having tried with less. Now and then it names files that the plan does not ask about. */
  async #negotiateConsent(deployment: Deployment): Promise<Consent> {
    const { changes } = deployment.plan;
    const needs = changes.flatMap(({ path, needs }) => needs.map((kind) => ({ kind, path })));
    const withheld = this.dice.pick(needs);
    if (withheld) {
      const others = needs.filter(({ kind, path }) => kind !== withheld.kind || path !== withheld.path);
      await expect(deployment.apply({ consent: consentTo(others) })).rejects.toThrow(ConsentError);
    }
    expect(this.proxy.writes, "writes before consent").toEqual([]);
    const unasked = this.dice.chance(20) ? changes.filter(isInGuest) : [];
    const consent = consentTo([...needs, ...unasked.map(({ path }) => ({ kind: "adopt" as const, path }))]);
    this.history.log.push(`  consent: ${JSON.stringify(consent)}`);
    return consent;
  }
}

/** Applies two deployments of one plan at once. The second to get the lease must find the work done, and stops there. */
function racing(one: Deployment, other: Deployment): Deployment {
  const apply: Deployment["apply"] = async (options) => {
    const run = async (deployment: Deployment) => {
      let left: Plan | undefined;
      const onReplan = (plan: Plan) => {
        left = plan;
        return undefined;
      };
      return { result: await deployment.apply({ ...options, onReplan }), left };
    };
    const runs = await Promise.all([run(one), run(other)]);
    const first = runs.find(({ result }) => result.ok) ?? runs.find(({ left }) => !left)!;
    const { left } = runs.find((each) => each !== first)!;
    if (first.result.ok && guestOracles.uncomparedIn(one.plan).length === 0)
      expect(left && summaryOf(left), "what the second writer finds to do").toEqual([]);
    return first.result;
  };
  return { ...one, apply };
}

function consentTo(needs: readonly { kind: keyof Consent; path: string }[]): Consent {
  const paths = (kind: keyof Consent) => needs.filter((need) => need.kind === kind).map(({ path }) => path);
  return { restart: paths("restart"), allowDataLoss: paths("allowDataLoss"), adopt: paths("adopt") };
}
