import type { Manifest, StackManifest } from "@lxdcdk/core/manifest";
import {
  type Deployment,
  observationsOf,
  type Prepared,
  planDeployment,
  type WaitOptions,
} from "./apply/deployment.js";
import type { OutputValue } from "./apply/events.js";
import { Executor } from "./apply/executor.js";
import type { ConnectOptions } from "./client/index.js";
import type { ImportedApp, ImportOptions } from "./import/types.js";
import { type ExplainOptions, type Explanation, explain } from "./inspect/explain.js";
import { healthOf, type StackHealth, type StatusOptions } from "./inspect/health.js";
import { type LiveResource, type LookUpOptions, lookUp } from "./inspect/look-up.js";
import { type StackStatus, stacksOn } from "./inspect/stacks.js";
import { KINDS } from "./kinds/index.js";
import { describeHolder } from "./lease/holder.js";
import { removeLeases } from "./lease/watch.js";
import { type Lease, leasePrefix } from "./model/lease.js";
import { describeSecret } from "./model/secret.js";
import { withQueries } from "./observe/observe.js";
import { readSecrets } from "./observe/secrets.js";
import { homeOnServer, Servers, type StackSelector, stacksInvolved, valuesOf } from "./observe/servers.js";
import { type PlanRequest, selectsStack, survey } from "./plan/context.js";
import { type DependencyGraph, dependenciesOf, planOffline } from "./plan/offline.js";
import { conclude, type Drafted, draftAll, type Program } from "./plan/planner.js";
import { redraft, refuseIfOutdated, refuseOtherSites, type SavedPlan } from "./plan/saved.js";
import { withDescendants } from "./plan/select.js";
import type { Plan, PlanOptions } from "./plan/types.js";
import type { Registry } from "./provider/kind.js";

export type EngineOptions = ConnectOptions;

export interface AssetOptions {
  /** The file that holds an asset, by its SHA-256. @default there are no assets */
  readonly assets?: (sha256: string) => string;
}

export interface RemovalOptions extends WaitOptions {
  /**
   * The app, if it is at hand. Its `protect` and `removalPolicy` then hold beside those on the server, and a stack of
   * the same name from another app is refused.
   * @default the server alone decides
   */
  readonly manifest?: Manifest;
}

/** A lease that `unlock` has removed. */
export interface BrokenLease {
  readonly stack: string;
  readonly remote: string;
  /** The stack's home project. */
  readonly project: string;
  /** Who had taken it, in words. */
  readonly holder: string;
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
  async plan(manifest: Manifest, options: PlanOptions & AssetOptions & WaitOptions = {}): Promise<Deployment> {
    const { assets, awaitLease, ...selection } = options;
    return planDeployment(await this.#prepare(manifest, selection, assets), { plan: planOf, manifest }, { awaitLease });
  }

  /** Makes a saved plan again. It fails on another server, or if an affected resource has changed since. */
  async planSaved(
    saved: SavedPlan,
    options: Pick<PlanOptions, "onDrift"> & AssetOptions & WaitOptions = {},
  ): Promise<Deployment> {
    const first = await this.#prepare(saved.manifest, { ...saved.options, onDrift: options.onDrift }, options.assets);
    refuseOtherSites(saved, first);
    const replan = async (prepared: Prepared): Promise<Program> =>
      conclude(await redraft(saved, (selection) => draftOf({ ...prepared, ...selection })));
    const plan = async (prepared: Prepared): Promise<Program> => {
      const program = await replan(prepared);
      refuseIfOutdated(saved, program);
      return program;
    };
    return planDeployment(first, { plan, replan, manifest: saved.manifest }, options);
  }

  /**
   * Plans to restart the instances at or below these construct paths or globs, in turn and behind their checks. It
   * deploys nothing, and applying it needs no further consent.
   */
  async planRestart(manifest: Manifest, paths: readonly string[], options: WaitOptions = {}): Promise<Deployment> {
    const isNamed = withDescendants(paths);
    const named = manifest.stacks.filter(({ resources }) => resources.some(({ path }) => isNamed(path)));
    const prepared = await this.#prepare(manifest, {
      stacks: named.length > 0 ? named.map(({ name }) => name) : undefined,
    });
    return planDeployment({ ...prepared, restarts: paths }, { plan: planOf }, options);
  }

  /** Plans to remove what the stacks own. Applying it needs no further consent. */
  planDestroy(
    stacks: readonly StackSelector[],
    options: RemovalOptions & { includeRetained?: boolean } = {},
  ): Promise<Deployment> {
    return this.#planRemoval(stacks, options.includeRetained ? "destroy-retained" : "destroy", options);
  }

  /** Plans to strip the stacks' markers, and to change nothing else. */
  planRelease(stacks: readonly StackSelector[], options: RemovalOptions = {}): Promise<Deployment> {
    return this.#planRemoval(stacks, "release", options);
  }

  /** The outputs of the named stacks, or of all, as the servers have them now. */
  async outputs(manifest: Manifest, stacks?: readonly string[]): Promise<readonly OutputValue[]> {
    const prepared = await this.#prepare(manifest, { stacks });
    return (await new Executor(await planOf({ ...prepared, paths: new Set() }), observationsOf(prepared), {}).run())
      .outputs;
  }

  /** The stacks on a server. */
  async list(remote?: string): Promise<StackStatus[]> {
    const state = await this.#servers.observe(remote);
    return withQueries([state], () => stacksOn(survey(state, this.#kinds)));
  }

  /** Whether the stacks on a server work. It runs their health checks, and needs no code. */
  async status(options: StatusOptions = {}): Promise<StackHealth[]> {
    const state = await this.#servers.observe(options.remote);
    return withQueries([state], () => healthOf(survey(state, this.#kinds), options));
  }

  /** Removes the leases of the stacks, whoever holds them. A run that is still alive stops within seconds. */
  async unlock(stacks: readonly StackSelector[]): Promise<BrokenLease[]> {
    const sites = await this.#servers.sitesOf(stacks.map(emptyStackOf));
    const broken = sites.map(async ({ manifest: { name }, state: { leases, client, remote }, home }, index) => {
      const homeOf = ({ record }: Lease): string => (stacks[index]?.anyProject && record?.home) || home;
      const found = leases.filter((lease) => lease.address.name.startsWith(leasePrefix(name, homeOf(lease))));
      await removeLeases(found.map(({ address }) => ({ address, client })));
      const onePerRun = new Map(found.map((lease) => [lease.address.name, lease])).values();
      return [...onePerRun].map((lease) => ({
        stack: name,
        remote,
        project: homeOf(lease),
        holder: describeHolder(lease),
      }));
    });
    return (await Promise.all(broken)).flat();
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
    return { stacks, options, app: manifest.name, kinds: this.#kinds, ...secrets };
  }

  async #planRemoval(
    selectors: readonly StackSelector[],
    removal: PlanRequest["removal"],
    { manifest: app, awaitLease }: RemovalOptions,
  ): Promise<Deployment> {
    const [sites, secrets] = await Promise.all([
      this.#servers.sitesOf(selectors.map(emptyStackOf)),
      this.#readSecrets(app?.stacks ?? [], () => false),
    ]);
    const stacks = sites.map((site, index) => ({
      ...site,
      home: selectors[index]?.anyProject ? homeOnServer(site) : site.home,
      selected: true,
      inCode: app?.stacks.find(({ name }) => name === site.manifest.name),
    }));
    const prepared = { stacks, options: {}, app: app?.name, kinds: this.#kinds, removal, ...secrets };
    return planDeployment(prepared, { plan: planOf }, { awaitLease });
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
}

function emptyStackOf({ name, remote, project }: StackSelector): StackManifest {
  return { name, remote, project, resources: [], outputs: {} };
}

function draftOf(prepared: Prepared): Promise<Drafted> {
  return withQueries(observationsOf(prepared), () => draftAll(prepared));
}

async function planOf(prepared: Prepared): Promise<Program> {
  return conclude(await draftOf(prepared));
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
