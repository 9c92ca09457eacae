import { mkdtempSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Change, Engine, PlanOptions } from "@lxdcdk/lxd";
import { expect } from "vitest";
import { Deployer } from "../support/deployer.js";
import type { FaultProxy } from "../support/proxy.js";
import type { TestServer } from "../support/servers.js";
import { Applier, type Outcome, type Tally, type Terms } from "./applier.js";
import { defineApp, pathOf, STACKS } from "./blueprint.js";
import { Dice } from "./dice.js";
import { Author } from "./edits.js";
import * as guestOracles from "./guest-oracles.js";
import { History } from "./history.js";
import { Meddler } from "./meddler.js";
import * as oracles from "./oracles.js";
import { type Survey, urlOf } from "./survey.js";

const STEPS = 5;
/** After a cut or meddling, one deploy may start an instance, and so let the next one see its mounts. */
const MOST_FURTHER_DEPLOYS = 3;

/** The life of one random app: edits, changes by hand and deploys, with the five promises checked after each. */
export class Sequence {
  readonly history: History;
  readonly #dice: Dice;
  readonly #hasForeignVolume: boolean;
  readonly #author: Author;
  readonly #meddler: Meddler;
  readonly #home: string;
  readonly #deployer: Deployer;
  readonly #applier: Applier;

  constructor(
    server: TestServer,
    private readonly proxy: FaultProxy,
    furniture: Survey,
    private readonly tally: Tally,
    seed: number,
  ) {
    this.#dice = new Dice(seed);
    this.#hasForeignVolume = this.#dice.chance(40);
    this.#author = new Author(this.#dice, this.#hasForeignVolume);
    this.history = new History(furniture);
    this.#meddler = new Meddler(server, this.#dice, furniture, this.history);
    this.#home = mkdtempSync(join(server.sandbox.dir, "home-"));
    const folders = { HOME: this.#home, LXD_CONF: this.#home, INCUS_CONF: this.#home };
    this.#deployer = new Deployer({ env: { ...proxy.env, ...folders } }, STACKS[0]);
    this.#applier = new Applier(server, proxy, this.#deployer, this.#dice, this.history, this.#meddler, tally);
  }

  async run(): Promise<void> {
    const [dice, author] = [this.#dice, this.#author];
    if (this.#hasForeignVolume) await this.#meddler.makeForeignVolume();
    author.begin();
    let accepted = structuredClone(author.items);
    for (let step = 0; step < STEPS; step++) {
      const trouble = this.#chooseTrouble(step);
      if (step > 0) {
        await this.#letTimePass();
        if (dice.chance(15)) await this.#destroy(false);
        // A change to an instance that fails would keep the changes to its files and commands from being tried.
        const isInGuests = trouble === "meddling" && dice.chance(50);
        do this.history.log.push(`edit: ${(isInGuests && author.editGuests()) || author.edit()}`);
        while (dice.chance(70));
      }
      if (await this.#deploy(this.#chooseOptions(step), trouble)) {
        accepted = structuredClone(author.items);
      } else author.items = structuredClone(accepted);
    }
    await this.#destroy(dice.chance(70));
    expect(readdirSync(this.#home), "files that lxdcdk left on the client").toEqual([]);
    this.tally.sequences++;
  }

  async #letTimePass(): Promise<void> {
    await this.#meddler.useSnapshots();
    await this.#meddler.writeFiles();
    while (this.#dice.chance(40)) await this.#meddler.changeAnything();
  }

  /** Adoption never rebuilds, and no plan can tell that an instance has nothing to boot. */
  #keepEmptyInstancesStopped(): void {
    for (const item of this.#author.items.filter(({ image }) => image)) {
      const config = this.history.now.get(urlOf(item))?.body.config;
      if (!config || config["volatile.base_image"]) continue;
      Object.assign(item, { image: undefined, running: undefined, guests: undefined });
    }
  }

  #chooseOptions(step: number): PlanOptions {
    const dice = this.#dice;
    const { items } = this.#author;
    const item = dice.pick([...items, ...items.filter(({ guests }) => guests?.length)]);
    if (!item || step === 0) return {};
    return {
      ...(dice.chance(15) && { replace: [pathOf(item)] }),
      ...(dice.chance(8) && { only: [pathOf(item)] }),
      ...(dice.chance(25) && { restart: ["**"] }),
      ...(dice.chance(25) && { snapshot: true }),
    };
  }

  #chooseTrouble(step: number): Terms["trouble"] {
    return this.#dice.weighted<Terms["trouble"]>([
      [5, undefined],
      [2, "cut"],
      [2, "rival"],
      [step === 0 ? 0 : 3, "meddling"],
    ]);
  }

  /** Deploys, and again for as long as the deploy before gives reason to. Tells whether the first plan was accepted. */
  async #deploy(options: PlanOptions, trouble?: Terms["trouble"]): Promise<boolean> {
    // Two runs that each ask for a rebuild are two rebuilds.
    let outcome = await this.#deployOnce(options, {
      trouble: trouble === "rival" && options.replace ? undefined : trouble,
    });
    if (outcome.end === "refused") return false;
    const { replace, ...rest } = options;
    if (outcome.end === "cut" && (replace || this.#dice.chance(50))) return true;
    for (let count = 0; await this.#needsAnotherDeploy(outcome, options); count++) {
      expect(count, "the deploys that it takes to converge").toBeLessThan(MOST_FURTHER_DEPLOYS);
      const { end, owed } = outcome;
      outcome = await this.#deployOnce(rest, { owed });
      // Nothing but the plan's own requests has happened since, so the same code must get through.
      if (end !== "meddled") expect(outcome.end, `the deploy after one that ended as ${end}`).not.toBe("refused");
      // No further deploy is cut on purpose, so that is a refusal of the server's which would only come again.
      if (outcome.end === "cut" && end === "cut") break;
      if (outcome.end === "refused") break;
    }
    return true;
  }

  async #deployOnce(options: PlanOptions, terms: Pick<Terms, "trouble" | "owed">): Promise<Outcome> {
    this.#keepEmptyInstancesStopped();
    const { items } = this.#author;
    const isSaved = this.#dice.chance(40);
    const title = `deploy ${JSON.stringify(options)}${isSaved ? " by a saved plan" : ""} of:`;
    this.history.log.push(title, ...items.map((item) => `    ${JSON.stringify(item)}`));
    // Synthesis may refuse the app too, as where two projects share their profiles.
    const makePlan = async (engine: Engine) =>
      engine.plan(this.#deployer.synthesize(defineApp(items)).manifest, options);
    const precious = this.history.precious(!options.replace);
    const outcome = await this.#applier.attempt(makePlan, {
      ...terms,
      isSaved,
      items,
      precious,
    });
    if (outcome.end !== "refused") this.history.followCode(items, outcome.end === "done" && !options.only);
    return outcome;
  }

  /** A deploy that is done leaves nothing to do, but for files on mounts that came into view when it started a guest. */
  async #needsAnotherDeploy({ end, uncompared = [] }: Outcome, { only }: PlanOptions): Promise<boolean> {
    if (end !== "done" || only) return end !== "done";
    const { items } = this.#author;
    oracles.expectDeclared(items, this.history.now, this.history.inherited);
    this.proxy.reset();
    const isEmpty = await this.#deployer.withDeployment(defineApp(items), {}, async (deployment) => {
      const { changes } = deployment.plan;
      const cameIntoView = changes.some(({ path }) => uncompared.includes(path));
      const isExpected = ({ kind, path }: Change) =>
        uncompared.includes(path) || ["guest-command", "guest-check"].includes(kind);
      expect(
        cameIntoView ? changes.filter((change) => !isExpected(change)) : changes,
        "the plan of a second deploy",
      ).toEqual([]);
      if (!cameIntoView) await deployment.apply();
      return !cameIntoView;
    });
    expect(this.proxy.writes, "the writes of a second deploy").toEqual([]);
    if (isEmpty) guestOracles.expectGuestsAsDeclared(items, this.history.now);
    return !isEmpty;
  }

  /** Needs no code: all that it knows comes from the server. */
  async #destroy(includeRetained: boolean): Promise<void> {
    this.history.log.push(`destroy ${JSON.stringify({ includeRetained })}`);
    const stacks = STACKS.map((name) => ({ name }));
    const { end } = await this.#applier.attempt((engine) => engine.planDestroy(stacks, { includeRetained }), {
      isDestroy: true,
      items: [],
      trouble: this.#dice.chance(15) ? "meddling" : undefined,
      precious: this.history.precious(!includeRetained),
    });
    if (end !== "done" || !includeRetained) return;
    const { foreign } = this.history;
    const left = [...this.history.now.values()].filter(({ url, name }) => !foreign.has(url) && name !== "default");
    expect(
      left.map(({ url }) => url),
      "what a destroy leaves",
    ).toEqual([]);
  }
}
