import { LxdcdkError, type Manifest, type StackManifest } from "@lxdcdk/core/manifest";
import type { ApplyOptions, ApplyResult, OutputValue } from "./apply/events.js";
import { Executor } from "./apply/executor.js";
import type { ConnectOptions } from "./client/index.js";
import type { ImportedApp, ImportOptions } from "./import/types.js";
import { type ExplainOptions, type Explanation, explain } from "./inspect/explain.js";
import { type LiveResource, type LookUpOptions, lookUp } from "./inspect/look-up.js";
import { type StackStatus, stacksOn } from "./inspect/status.js";
import { KINDS } from "./kinds/index.js";
import { describeSecret } from "./model/secret.js";
import { type Observation, withQueries } from "./observe/observe.js";
import { readSecrets } from "./observe/secrets.js";
import { homeOnServer, Servers, type Site, type StackSelector, stacksInvolved, valuesOf } from "./observe/servers.js";
import { type PlanRequest, selectsStack, survey } from "./plan/context.js";
import { type DependencyGraph, dependenciesOf, planOffline } from "./plan/offline.js";
import { conclude, type Drafted, draftAll, type Program } from "./plan/planner.js";
import { redraft, refuseIfOutdated, refuseOtherSites, type SavedPlan, savedPlanOf } from "./plan/saved.js";
import type { Plan, PlanOptions } from "./plan/types.js";
import type { Registry } from "./provider/kind.js";

export type EngineOptions = ConnectOptions;

export interface AssetOptions {
  /** The file that holds an asset, by its SHA-256. @default there are no assets */
  readonly assets?: (sha256: string) => string;
}

export interface RemovalOptions {
  /**
   * The app, if it is at hand. Its `protect` and `removalPolicy` then hold beside those on the server, and a stack of
   * the same name from another app is refused.
   * @default the server alone decides
   */
  readonly manifest?: Manifest;
}

/** A plan that is ready to be carried out. */
export interface Deployment {
  readonly plan: Plan;
  /** Carries the plan out, once. A change that fails is in the result, and is not thrown. */
  apply(options?: ApplyOptions): Promise<ApplyResult>;
  /** The plan as data, for `Engine.planSaved`. */
  save(): SavedPlan;
}

/** A request for a plan, and the servers that its queries and its steps go to. */
interface Prepared {
  readonly observations: readonly Observation[];
  readonly request: PlanRequest;
}

/** Looks at servers, and plans and deploys to them. Close it when you are done. */
export class Engine {
  readonly #kinds: Registry;
  readonly #servers: Servers;
  readonly #env: NodeJS.ProcessEnv;

  /** `kinds` is not part of the public interface. */
  constructor(options: EngineOptions = {}, kinds: Registry = KINDS) {
    this.#kinds = kinds;
    this.#servers = new Servers(options, kinds);
    this.#env = options.env ?? process.env;
  }

  /** Reads a server for the next call, while the caller does something else. It never rejects. */
  prefetch(remote?: string): Promise<void> {
    return this.#servers.prefetch(remote);
  }

  /** Compares a manifest with the servers. It writes nothing. */
  async plan(manifest: Manifest, { assets, ...options }: PlanOptions & AssetOptions = {}): Promise<Deployment> {
    const prepared = await this.#prepare(manifest, options, assets);
    return deploymentOf(await planOf(prepared), prepared, manifest);
  }

  /** Makes a saved plan again. It fails on another server, or if an affected resource has changed since. */
  async planSaved(saved: SavedPlan, { assets }: AssetOptions = {}): Promise<Deployment> {
    const prepared = await this.#prepare(saved.manifest, saved.options, assets);
    refuseOtherSites(saved, prepared.request);
    const program = conclude(await redraft(saved, (selection) => draftOf(prepared, selection)));
    refuseIfOutdated(saved, program);
    return deploymentOf(program, prepared, saved.manifest);
  }

  /** Plans to remove what the stacks own. Applying it needs no further consent. */
  planDestroy(
    stacks: readonly StackSelector[],
    options: RemovalOptions & { includeRetained?: boolean } = {},
  ): Promise<Deployment> {
    return this.#planRemoval(stacks, options.includeRetained ? "destroy-retained" : "destroy", options.manifest);
  }

  /** Plans to strip the stacks' markers, and to change nothing else. */
  planRelease(stacks: readonly StackSelector[], options: RemovalOptions = {}): Promise<Deployment> {
    return this.#planRemoval(stacks, "release", options.manifest);
  }

  /** The outputs of the named stacks, or of all, as the servers have them now. */
  async outputs(manifest: Manifest, stacks?: readonly string[]): Promise<readonly OutputValue[]> {
    const prepared = await this.#prepare(manifest, { stacks });
    return (await new Executor(await planOf(prepared, { paths: new Set() }), prepared.observations, {}).run()).outputs;
  }

  /** The stacks on a server. */
  async list(remote?: string): Promise<StackStatus[]> {
    const state = await this.#servers.observe(remote);
    return withQueries([state], () => stacksOn(survey(state, this.#kinds)));
  }

  /** Where the values of an instance or a volume come from. `name` may be a construct path. */
  async explain(name: string, options: ExplainOptions = {}): Promise<Explanation> {
    return explain(survey(await this.#servers.observe(options.remote), this.#kinds), name, options);
  }

  /** The live resources of a kind, such as `"instance"` or `"network"`. */
  async lookUp(kind: string, options: LookUpOptions = {}): Promise<LiveResource[]> {
    return lookUp(await this.#servers.observe(options.remote), this.#kinds.get(kind), options);
  }

  /** The source of an app that declares what no stack owns yet. It writes nothing. */
  async importApp(options: ImportOptions = {}): Promise<ImportedApp> {
    const [{ importApp }, state] = await Promise.all([
      import("./import/index.js"),
      this.#servers.observe(options.remote),
    ]);
    return importApp(state, this.#kinds, options, this.#env);
  }

  /** Ends all connections. */
  close(): Promise<void> {
    return this.#servers.remotes.close();
  }

  async #prepare(manifest: Manifest, options: PlanOptions, assets?: AssetOptions["assets"]): Promise<Prepared> {
    const isSelected = selectsStack(manifest, options.stacks);
    const [sites, secrets] = await Promise.all([
      this.#servers.sitesOf(stacksInvolved(manifest, isSelected), assets),
      this.#readSecrets(manifest.stacks, isSelected),
    ]);
    const stacks = sites.map((site) => ({ ...site, selected: isSelected(site.manifest) }));
    return this.#prepared(sites, { stacks, options, app: manifest.name, ...secrets });
  }

  async #planRemoval(
    selectors: readonly StackSelector[],
    removal: PlanRequest["removal"],
    app?: Manifest,
  ): Promise<Deployment> {
    const empty = selectors.map(({ name, remote, project }) => ({ name, remote, project, resources: [], outputs: {} }));
    const [sites, secrets] = await Promise.all([
      this.#servers.sitesOf(empty),
      this.#readSecrets(app?.stacks ?? [], () => false),
    ]);
    const stacks = sites.map((site, index) => ({
      ...site,
      home: selectors[index]?.anyProject ? homeOnServer(site) : site.home,
      selected: true,
      inCode: app?.stacks.find(({ name }) => name === site.manifest.name),
    }));
    const prepared = this.#prepared(sites, { stacks, options: {}, app: app?.name, ...secrets });
    return deploymentOf(await planOf(prepared, { removal }), prepared);
  }

  async #readSecrets(
    stacks: readonly StackManifest[],
    isSelected: (stack: StackManifest) => boolean,
  ): Promise<Pick<PlanRequest, "secrets" | "secretValues">> {
    const needed = stacks.filter(isSelected).flatMap(valuesOf);
    const others = stacks.filter((stack) => !isSelected(stack)).flatMap(valuesOf);
    const values = await readSecrets({ needed, others }, this.#env);
    return { secrets: (token) => values.get(describeSecret(token)), secretValues: [...values.values()] };
  }

  #prepared(sites: readonly Site[], request: Omit<PlanRequest, "kinds">): Prepared {
    const observations = [...new Set(sites.map(({ state }) => state))];
    return { observations, request: { ...request, kinds: this.#kinds } };
  }
}

function draftOf({ request, observations }: Prepared, more: Partial<PlanRequest>): Promise<Drafted> {
  return withQueries(observations, () => draftAll({ ...request, ...more }));
}

async function planOf(prepared: Prepared, more: Partial<PlanRequest> = {}): Promise<Program> {
  return conclude(await draftOf(prepared, more));
}

function deploymentOf(program: Program, { observations }: Prepared, manifest?: Manifest): Deployment {
  let isSpent = false;
  return {
    plan: program.plan,
    async apply(options = {}) {
      if (isSpent) throw new LxdcdkError({ message: "This plan has been applied already.", mend: "Plan again." });
      const executor = new Executor(program, observations, options);
      executor.checkPreconditions();
      isSpent = true;
      return executor.run();
    },
    save() {
      if (!manifest) throw new LxdcdkError("Only the plan of an app can be saved, not a destroy or a release.");
      return savedPlanOf(program, manifest);
    },
  };
}

/**
 * The plan from one version of an app to another, made without a server. It assumes that `before` is deployed
 * with no drift, and that every resource exists which the app refers to without declaring it.
 */
export function planBetween(before: Manifest, after: Manifest, options: PlanOptions = {}): Plan {
  return planOffline(KINDS, before, after, options);
}

/** The app's resources, and what each depends on. */
export function dependencyGraph(manifest: Manifest): DependencyGraph {
  return dependenciesOf(KINDS, manifest);
}
