import { App, Stack, type StackProps } from "@lxdcdk/core";
import type { Synthesis } from "@lxdcdk/core/manifest";
import { synthesize } from "@lxdcdk/core/synth";
import {
  type ApplyOptions,
  type ApplyResult,
  type Consent,
  type Deployment,
  Engine,
  type DeployOptions as EngineDeployOptions,
  type EngineOptions,
  type HistoryEntry,
  type Plan,
  type PlanOptions,
  type RollbackOptions,
} from "@lxdcdk/lxd";
import { expect } from "vitest";

/** Fills a stack, and may add others to its app. */
export type Define = (stack: Stack, app: App) => unknown;
type Planning = PlanOptions & EngineDeployOptions;
export type DeployOptions = Planning & Consent & Omit<ApplyOptions, "consent">;

/** A test that overlaps two deploys by mistake fails long before its own time is up. */
const LOCK_TIMEOUT = 40;

export const ALL_CONSENT: Consent = { restart: ["**"], allowDataLoss: ["**"], adopt: ["**"] };

/** Deploys versions of one stack, each with an engine of its own, as separate runs of the command would. */
export class Deployer {
  constructor(
    /** `env` is that of a sandbox or a proxy, and is all that the engine sees. */
    private readonly connection: EngineOptions & { env: NodeJS.ProcessEnv },
    readonly name: string,
    private readonly props: StackProps = {},
    private readonly appName?: string,
  ) {}

  synthesize(define: Define): Synthesis {
    const app = new App({ name: this.appName });
    define(new Stack(app, this.name, this.props), app);
    return synthesize(app);
  }

  async withEngine<T>(use: (engine: Engine) => Promise<T>): Promise<T> {
    const engine = new Engine(this.connection);
    try {
      return await use(engine);
    } finally {
      await engine.close();
    }
  }

  withDeployment<T>(define: Define, options: Planning, use: (deployment: Deployment) => Promise<T> | T): Promise<T> {
    const { manifest, assets } = this.synthesize(define);
    return this.withEngine(async (engine) =>
      use(await engine.plan(manifest, { ...options, assets: (sha256) => assets.get(sha256)! })),
    );
  }

  plan(define: Define, options: Planning = {}): Promise<Plan> {
    return this.withDeployment(define, options, ({ plan }) => plan);
  }

  /** Gives the result, whether or not the deploy succeeded. */
  attempt(define: Define, options: DeployOptions = {}): Promise<ApplyResult & { plan: Plan }> {
    return this.withDeployment(define, options, (deployment) => applied(deployment, options));
  }

  /** Plans, lets `meddle` change the server, and then applies the plan as it was. */
  attemptAfter(define: Define, meddle: () => Promise<unknown>, options: DeployOptions = {}): Promise<ApplyResult> {
    return this.withDeployment(define, options, async (deployment) => {
      await meddle();
      return deployment.apply({ ...options, consent: options });
    });
  }

  /** The deploy must succeed, and the next plan must be empty. */
  async deploy(define: Define, options: DeployOptions = {}): Promise<ApplyResult & { plan: Plan }> {
    const result = await this.attempt(define, options);
    expectSuccess(result);
    expect((await this.plan(define, { stacks: options.stacks, only: options.only })).changes).toEqual([]);
    return result;
  }

  get selector() {
    return { name: this.name, remote: this.props.remote, project: this.props.project };
  }

  history(): Promise<HistoryEntry[]> {
    return this.withEngine((engine) => engine.history(this.selector));
  }

  planRollback(options: RollbackOptions = {}): Promise<Plan> {
    return this.withEngine(async (engine) => (await engine.planRollback(this.selector, options)).plan);
  }

  /** Gives the result, whether or not the rollback succeeded. It has no code but what `options` give. */
  attemptRollback(options: RollbackOptions & DeployOptions = {}): Promise<ApplyResult & { plan: Plan }> {
    return this.withEngine(async (engine) => applied(await engine.planRollback(this.selector, options), options));
  }

  /** The rollback must succeed, and the plan of `expected` must then be empty. */
  async rollback(expected: Define, options: RollbackOptions & DeployOptions = {}): Promise<Plan> {
    const result = await this.attemptRollback(options);
    expectSuccess(result);
    expect((await this.plan(expected)).changes).toEqual([]);
    return result.plan;
  }

  /** Gives the result, whether or not the backup succeeded. */
  attemptBackup(define: Define, to: string, options: DeployOptions = {}): Promise<ApplyResult & { plan: Plan }> {
    const { manifest, assets } = this.synthesize(define);
    return this.withEngine(async (engine) =>
      applied(await engine.planBackup(manifest, { ...options, to, assets: (sha256) => assets.get(sha256)! }), options),
    );
  }

  /** The destroy must succeed, and a second one must find nothing to do. */
  destroy({ includeRetained = true, stacks = [this.name] } = {}): Promise<Plan> {
    const selectors = stacks.map((name) => ({ name, remote: this.props.remote, project: this.props.project }));
    return this.withEngine(async (engine) => {
      const deployment = await engine.planDestroy(selectors, { includeRetained });
      expectSuccess(await deployment.apply());
      expect((await engine.planDestroy(selectors, { includeRetained })).plan.changes).toEqual([]);
      return deployment.plan;
    });
  }
}

async function applied(deployment: Deployment, options: DeployOptions): Promise<ApplyResult & { plan: Plan }> {
  const result = await deployment.apply({ lockTimeout: LOCK_TIMEOUT, ...options, consent: options });
  return { ...result, plan: deployment.plan };
}

export function expectSuccess({ ok, outcomes, outputs }: ApplyResult): void {
  const failures = outcomes.filter(({ status }) => status !== "done");
  expect(failures.map(({ change, status, reason }) => `${change.path} ${status}: ${reason}`)).toEqual([]);
  expect(ok, JSON.stringify(outputs)).toBe(true);
}

/** A line for each change, as in `update shop/db live`, sorted. */
export function summaryOf({ changes }: Plan): string[] {
  return changes.map(({ action, path, impact }) => `${action} ${path} ${impact}`).sort();
}
