import { mkdtempSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { type Consent, ConsentError, type Deployment, LxdcdkError, type PlanOptions } from "@lxdcdk/lxd";
import { expect } from "vitest";
import { Deployer, expectSuccess, summaryOf } from "../support/deployer.js";
import type { Fault, FaultProxy } from "../support/proxy.js";
import type { TestServer } from "../support/servers.js";
import { defineApp, pathOf, STACKS } from "./blueprint.js";
import { Dice } from "./dice.js";
import { Author } from "./edits.js";
import { meddle } from "./meddler.js";
import * as oracles from "./oracles.js";
import { landingOf, type Survey, survey, untilIdle, urlOf } from "./survey.js";

const STEPS = 5;
/** A refusal, since reads that are merely cut would be tried again for seconds. */
const UNREACHABLE: Fault = { reply: { status: 500, body: { type: "error", error: "cut off", error_code: 500 } } };

/** A running container cannot take a fresh volume that exactly one other container has and has never mounted. */
const SERVER_QUIRK = "Idmaps of container and storage volume are not identical";

export type Tally = Record<"sequences" | "steps" | "refused" | "cut" | "changes" | "byHand", number>;

/** The life of one random app: edits, changes by hand and deploys, with the five promises checked after each. */
export class Sequence {
  /** What has happened, for the report of a failure. */
  readonly log: string[] = [];
  readonly #dice: Dice;
  readonly #author: Author;
  readonly #home: string;
  readonly #deployer: Deployer;
  #now: Survey;
  /** What was made or renamed by hand, and has not been adopted. */
  readonly #foreign: Set<string>;
  /** What has been adopted or left unfinished, and so has a baseline that the code never declared. */
  readonly #inherited = new Set<string>();
  readonly #protectedData = new Set<string>();
  readonly #retainedData = new Set<string>();

  constructor(
    private readonly server: TestServer,
    private readonly proxy: FaultProxy,
    private readonly furniture: Survey,
    private readonly tally: Tally,
    seed: number,
  ) {
    this.#dice = new Dice(seed);
    this.#author = new Author(this.#dice);
    this.#home = mkdtempSync(join(server.sandbox.dir, "home-"));
    const folders = { HOME: this.#home, LXD_CONF: this.#home, INCUS_CONF: this.#home };
    this.#deployer = new Deployer({ env: { ...proxy.env, ...folders } }, STACKS[0]);
    this.#now = furniture;
    this.#foreign = new Set([...furniture.values()].filter(({ kind }) => kind !== "profile").map(({ url }) => url));
  }

  async run(): Promise<void> {
    const [dice, author] = [this.#dice, this.#author];
    author.begin();
    let accepted = structuredClone(author.items);
    for (let step = 0; step < STEPS; step++) {
      if (step > 0) {
        while (dice.chance(45)) await this.#meddle();
        do this.log.push(`edit: ${author.edit()}`);
        while (dice.chance(75));
      }
      this.#keepEmptyInstancesStopped();
      if (await this.#deploy(this.#chooseOptions(step))) accepted = structuredClone(author.items);
      else author.items = structuredClone(accepted);
    }
    await this.#destroy();
    expect(readdirSync(this.#home), "files that lxdcdk left on the client").toEqual([]);
    this.tally.sequences++;
  }

  async #meddle(): Promise<void> {
    this.log.push(`by hand: ${await meddle(this.server, this.#dice, this.#now, this.furniture)}`);
    const before = this.#now;
    this.#now = await survey(this.server);
    for (const { url, name } of this.#now.values()) if (!before.has(url) && name !== "default") this.#foreign.add(url);
    for (const url of this.#foreign) if (!this.#now.has(url)) this.#foreign.delete(url);
    // A copy holds the same data, and is not bound by its original's lifecycle.
    for (const url of this.#foreign) this.#setPrecious(this.#now.get(url)?.data, false, false);
    this.tally.byHand++;
  }

  /** Adoption never rebuilds, and no plan can tell that an instance has nothing to boot. */
  #keepEmptyInstancesStopped(): void {
    for (const item of this.#author.items.filter(({ image }) => image)) {
      const config = this.#now.get(urlOf(item))?.body.config;
      if (config && !config["volatile.base_image"]) Object.assign(item, { image: undefined, running: undefined });
    }
  }

  #chooseOptions(step: number): PlanOptions {
    const dice = this.#dice;
    const item = dice.pick(this.#author.items);
    if (!item || step === 0) return {};
    return {
      ...(dice.chance(12) && { replace: [pathOf(item)] }),
      ...(dice.chance(8) && { only: [pathOf(item)] }),
      ...(dice.chance(25) && { restart: ["**"] }),
    };
  }

  /** Tells whether the plan was accepted. */
  async #deploy(options: PlanOptions): Promise<boolean> {
    const { items } = this.#author;
    this.log.push(`deploy ${JSON.stringify(options)} of:`, ...items.map((item) => `    ${JSON.stringify(item)}`));
    const cutAt = this.#dice.chance(25) ? this.#dice.below(7) : undefined;
    const outcome = await this.#unlessRefused((use) => this.#deployer.withDeployment(defineApp(items), options, use), {
      cutAt,
      precious: new Set([...this.#protectedData, ...(options.replace ? [] : this.#retainedData)]),
    });
    if (outcome === "refused") return false;

    const isComplete = outcome === "done" && !options.only;
    for (const item of items) {
      const { data = "" } = this.#now.get(landingOf(item, this.#now)) ?? {};
      const { protect = false, removalPolicy } = item.lifecycle;
      const retains = item.kind === "volume" && removalPolicy !== "delete";
      this.#setPrecious(data, protect && isComplete, retains && isComplete);
    }
    if (outcome === "cut" && this.#dice.chance(50) && !options.replace) {
      // Nothing but the plan's own requests has happened since, so the same code must get through.
      expect(await this.#deploy(options), "the deploy after a cut").toBe(true);
    }
    if (isComplete) oracles.expectDeclared(items, this.#now, this.#inherited);
    if (isComplete) await this.#expectNothingLeftToDo();
    return true;
  }

  #setPrecious(data: string | undefined, isProtected: boolean, isRetained: boolean): void {
    if (!data) return;
    this.#protectedData[isProtected ? "add" : "delete"](data);
    this.#retainedData[isRetained ? "add" : "delete"](data);
  }

  async #expectNothingLeftToDo(): Promise<void> {
    this.proxy.reset();
    const { plan } = await this.#deployer.attempt(defineApp(this.#author.items));
    expect(plan.changes, "the plan of a second deploy").toEqual([]);
    expect(this.proxy.writes, "the writes of a second deploy").toEqual([]);
  }

  /** Needs no code: all that it knows comes from the server. */
  async #destroy(): Promise<void> {
    const includeRetained = this.#dice.chance(70);
    this.log.push(`destroy ${JSON.stringify({ includeRetained })}`);
    const stacks = STACKS.map((name) => ({ name }));
    const outcome = await this.#unlessRefused(
      (use) => this.#deployer.withEngine(async (engine) => use(await engine.planDestroy(stacks, { includeRetained }))),
      { isDestroy: true, precious: new Set([...this.#protectedData, ...(includeRetained ? [] : this.#retainedData)]) },
    );
    if (outcome === "refused" || !includeRetained) return;
    const left = [...this.#now.values()].filter(({ url, name }) => !this.#foreign.has(url) && name !== "default");
    expect(
      left.map(({ url }) => url),
      "what a destroy leaves",
    ).toEqual([]);
  }

  async #unlessRefused(
    plan: (use: (deployment: Deployment) => Promise<Outcome>) => Promise<Outcome>,
    terms: Terms,
  ): Promise<Outcome> {
    this.proxy.reset();
    this.tally.steps++;
    let isPlanned = false;
    try {
      return await plan((deployment) => {
        isPlanned = true;
        return this.#apply(deployment, terms);
      });
    } catch (error) {
      if (isPlanned || !LxdcdkError.is(error) || error.name !== "LxdcdkError") throw error;
      this.log.push(`  refused: ${error.message}`);
      expect(this.proxy.writes, "the writes of a refused plan").toEqual([]);
      this.tally.refused++;
      return "refused";
    }
  }

  async #apply(deployment: Deployment, { cutAt, precious, isDestroy = false }: Terms): Promise<Outcome> {
    const { proxy } = this;
    const { plan } = deployment;
    this.log.push(...summaryOf(plan).map((line) => `  planned: ${line}`));
    oracles.expectForeignLeftOut(plan, this.#foreign);
    const needs = plan.changes.flatMap(({ path, needs }) => needs.map((kind) => ({ kind, path })));
    const withheld = this.#dice.pick(needs);
    if (withheld) {
      const others = needs.filter(({ kind, path }) => kind !== withheld.kind || path !== withheld.path);
      await expect(deployment.apply({ consent: consentTo(others) })).rejects.toThrow(ConsentError);
    }
    expect(proxy.writes, "writes before consent").toEqual([]);

    let writes = 0;
    let isCut = false;
    proxy.hook = ({ isWrite }) => {
      if (isCut) return UNREACHABLE;
      isCut = isWrite && writes++ === cutAt;
      return isCut ? { cut: "after" } : undefined;
    };
    const result = await deployment.apply({ consent: consentTo(needs) });
    this.log.push(...proxy.writes.map(({ method, url }) => `  wrote: ${method} ${url}`), ...(isCut ? ["  cut"] : []));
    for (const { change, reason } of result.outcomes) if (reason) this.log.push(`  ${change.path}: ${reason}`);
    isCut ||= result.outcomes.some(({ reason }) => reason?.includes(SERVER_QUIRK));
    if (isCut) await untilIdle(this.server);
    else expectSuccess(result);

    const run = { plan, before: this.#now, after: await survey(this.server), writes: proxy.writes };
    oracles.expectOnlyPlannedWrites(run);
    oracles.expectNoHarm(run, isDestroy, precious);
    if (!isCut) oracles.expectPlanCarriedOut(run);
    this.#now = run.after;
    this.#followOwnership(run, isCut);
    this.tally.changes += plan.changes.length;
    if (isCut) this.tally.cut++;
    return isCut ? "cut" : "done";
  }

  #followOwnership({ plan, before, after }: oracles.Run, isCut: boolean): void {
    for (const change of plan.changes) {
      const [was, is] = [before, after].map((things) => things.get(urlOf(change))?.body.config["user.lxdcdk"]);
      const isAdopted = change.needs.includes("adopt") && was !== is;
      if (isAdopted) this.#foreign.delete(urlOf(change));
      if (isAdopted || isCut || this.#inherited.has(oracles.formerUrlOf(change))) this.#inherited.add(urlOf(change));
    }
  }
}

type Outcome = "done" | "cut" | "refused";

interface Terms {
  /** The write after which the connection goes for good. */
  readonly cutAt?: number;
  readonly precious: ReadonlySet<string>;
  readonly isDestroy?: boolean;
}

function consentTo(needs: readonly { kind: keyof Consent; path: string }[]): Consent {
  const paths = (kind: keyof Consent) => needs.filter((need) => need.kind === kind).map(({ path }) => path);
  return { restart: paths("restart"), allowDataLoss: paths("allowDataLoss"), adopt: paths("adopt") };
}
