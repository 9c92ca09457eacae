import type { Manifest, Problem, StackManifest } from "@lxdcdk/core/manifest";
import { type Deployment, planDeployment, type WaitOptions } from "./apply/deployment.js";
import type { OutputValue } from "./apply/events.js";
import { Executor } from "./apply/executor.js";
import { draftOf, observationsOf, type Prepared, planOf } from "./apply/prepared.js";
import { planWithin } from "./apply/within-consent.js";
import type { AttachOptions, ConnectOptions } from "./client/index.js";
import { deployedManifestOf, lastDeployedOf } from "./history/deployed.js";
import { entriesOf, type HistoryEntry, lastManifestOf, readableHistory } from "./history/entries.js";
import { chooseRollback, manifestToReturnTo, type RollbackChoice, stacksAt } from "./history/rollback.js";
import type { ImportedApp, ImportOptions } from "./import/types.js";
import { driftIn } from "./inspect/drift.js";
import { type ExecOutcome, execAt } from "./inspect/exec.js";
import { type ExplainOptions, type Explanation, explain } from "./inspect/explain.js";
import { healthOf, type StackHealth, type StatusOptions, withDrift } from "./inspect/health.js";
import { keysOfServer, type ServerKeys } from "./inspect/keys.js";
import { FACT_KINDS, type LiveResource, type LookUpOptions, lookUp, lookUpFacts } from "./inspect/look-up.js";
import { type StackFilter, type StackStatus, stacksOn } from "./inspect/stacks.js";
import { KINDS } from "./kinds/index.js";
import { describeHolder } from "./lease/holder.js";
import { removeLeases } from "./lease/watch.js";
import { type Lease, leasePrefix } from "./model/lease.js";
import { describeSecret } from "./model/secret.js";
import { type Observation, withQueries } from "./observe/observe.js";
import { readSecrets } from "./observe/secrets.js";
import {
  homeOnServer,
  recordedValuesOf,
  Servers,
  type Site,
  type StackSelector,
  stacksInvolved,
  valuesOf,
} from "./observe/servers.js";
import { type PlanRequest, selectsStack, survey } from "./plan/context.js";
import { type DependencyGraph, dependenciesOf, planOffline } from "./plan/offline.js";
import { conclude, type Program } from "./plan/planner.js";
import { redraft, refuseIfOutdated, refuseOtherSites, type SavedPlan } from "./plan/saved.js";
import { withDescendants } from "./plan/select.js";
import type { Consent, Plan, PlanOptions } from "./plan/types.js";
import type { Registry } from "./provider/kind.js";

export type EngineOptions = ConnectOptions;

export interface AssetOptions {
  /** The file that holds an asset, by its SHA-256. @default there are no assets */
  readonly assets?: (sha256: string) => string;
}

export interface DeployOptions {
  /** The folder of the app. The history records its git commit, and the plan warns if it is behind. @default none */
  readonly checkout?: string;
  /** A folder that a backup wrote. What the plan would create, and the backup holds, is restored from it. */
  readonly restoreFrom?: string;
  /** If a change fails, `apply` undoes what the run did. It implies `snapshot`. @default false */
  readonly rollbackOnFailure?: boolean;
  /** Leave out each change that needs more consent than this, and all that waits for it. @default none is left out */
  readonly onlyWithConsent?: Consent;
  /** Is told when the plan waits for an operation that a killed run has left. @default `awaitLease.onNotice` */
  readonly onWait?: (notice: Problem) => void;
}

export interface RollbackOptions extends RollbackChoice, AssetOptions, WaitOptions {
  /** The app, for the case that the history lacks the manifest. It must then be the version to go back to. */
  readonly manifest?: Manifest;
}

export interface BackupOptions extends Pick<PlanOptions, "stacks" | "only">, AssetOptions, WaitOptions {
  /** The folder to write. It must be new or empty, or hold a backup that was interrupted. */
  readonly to: string;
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

  /** Starts to read a server for the next call. It resolves once it is connected and has begun to list, and never rejects. */
  prefetch(remote?: string): Promise<void> {
    return this.#servers.prefetch(remote);
  }

  /** Compares a manifest with the servers. It writes nothing. */
  async plan(
    manifest: Manifest,
    options: PlanOptions & DeployOptions & AssetOptions & WaitOptions = {},
  ): Promise<Deployment> {
    const { assets, awaitLease, onWait, checkout, restoreFrom, rollbackOnFailure, onlyWithConsent, ...selection } =
      options;
    const names = selection.stacks ?? manifest.stacks.map(({ name }) => name);
    const backup =
      restoreFrom === undefined
        ? undefined
        : await (await import("./backup/index.js")).readBackup(restoreFrom, manifest, names);
    const prepared = await this.#prepare(
      manifest,
      { ...selection, ...(rollbackOnFailure && { snapshot: true }) },
      assets,
    );
    const plan = onlyWithConsent ? (it: Prepared) => planWithin(it, onlyWithConsent) : planOf;
    const planner = { plan, manifest: backup ? undefined : manifest, checkout, rollbackOnFailure };
    return planDeployment({ ...prepared, backup }, planner, { awaitLease, onNotice: onWait });
  }

  /** Makes a saved plan again. It fails on another server, or if an affected resource has changed since. */
  async planSaved(
    saved: SavedPlan,
    options: Pick<PlanOptions, "onDrift" | "snapshot" | "strict"> &
      Pick<DeployOptions, "rollbackOnFailure"> &
      AssetOptions &
      WaitOptions = {},
  ): Promise<Deployment> {
    const { onDrift, strict, rollbackOnFailure, assets } = options;
    const snapshot = saved.options.snapshot || options.snapshot || rollbackOnFailure;
    const first = {
      ...(await this.#prepare(saved.manifest, { ...saved.options, onDrift, strict, snapshot }, assets)),
      sparesKept: snapshot && !saved.options.snapshot,
    };
    refuseOtherSites(saved, first);
    const replan = async (prepared: Prepared): Promise<Program> =>
      conclude(await redraft(saved, (selection) => draftOf({ ...prepared, ...selection })));
    const plan = async (prepared: Prepared): Promise<Program> => {
      const program = await replan(prepared);
      refuseIfOutdated(saved, program);
      return program;
    };
    return planDeployment(
      first,
      { plan, replan, manifest: saved.manifest, checkout: saved.checkout, rollbackOnFailure },
      options,
    );
  }

  /**
   * Plans to restart the instances at or below these construct paths or globs, one after another, each with its health
   * checks. It deploys nothing, and applying it needs no further consent.
   */
  async planRestart(manifest: Manifest, paths: readonly string[], options: WaitOptions = {}): Promise<Deployment> {
    const isNamed = withDescendants(paths);
    const named = manifest.stacks.filter(({ resources }) => resources.some(({ path }) => isNamed(path)));
    const prepared = await this.#prepare(manifest, {
      stacks: named.length > 0 ? named.map(({ name }) => name) : undefined,
    });
    return planDeployment({ ...prepared, restarts: paths }, { plan: planOf, isUnrecorded: true }, options);
  }

  /** Plans to bring a stack back to an earlier deploy, from the manifest in its history. */
  async planRollback(stack: StackSelector, options: RollbackOptions = {}): Promise<Deployment> {
    const site = await this.#siteOf(stack);
    const history = readableHistory(site);
    const rollback = chooseRollback(stack.name, history, options);
    const former = manifestToReturnTo(stack.name, history, rollback, options.manifest);
    const prepared = await this.#prepare(
      { ...former, stacks: stacksAt(former, site) },
      { stacks: [stack.name] },
      options.assets,
    );
    const stacks = prepared.stacks.map((each) => (each.selected ? { ...each, rollback } : each));
    return planDeployment({ ...prepared, stacks }, { plan: planOf }, options);
  }

  /** Plans to export the stacks' instances and volumes into a folder. Applying it needs no consent. */
  async planBackup(manifest: Manifest, { to, stacks, only, assets, awaitLease }: BackupOptions): Promise<Deployment> {
    const [{ planBackup }, prepared] = await Promise.all([
      import("./backup/index.js"),
      this.#prepare(manifest, { stacks, only }, assets),
    ]);
    return planBackup(prepared, manifest, to, { awaitLease });
  }

  /** The runs that wrote to a stack, newest first. */
  async history(stack: StackSelector): Promise<HistoryEntry[]> {
    return entriesOf(await this.#siteOf(stack));
  }

  /** The manifest of the stacks' last successful deploys, from their histories. */
  async deployedManifest(stacks: readonly StackSelector[]): Promise<Manifest> {
    return deployedManifestOf(await Promise.all(stacks.map((stack) => this.#siteOf(stack))));
  }

  /** Plans to remove what the stacks own. Applying it needs no further consent. */
  planDestroy(
    stacks: readonly StackSelector[],
    options: RemovalOptions & Pick<PlanOptions, "only"> & { includeRetained?: boolean } = {},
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
  async list(remote?: string, filter: StackFilter = {}): Promise<StackStatus[]> {
    const state = await this.#servers.observe(remote);
    return withQueries([state], () => stacksOn(survey(state, this.#kinds), filter));
  }

  /** Whether the stacks on a server work. It runs their health checks, and needs no code. */
  async status(options: StatusOptions = {}): Promise<StackHealth[]> {
    const state = await this.#servers.observe(options.remote);
    const stacks = await withQueries([state], () => healthOf(survey(state, this.#kinds), options));
    return Promise.all(stacks.map((stack) => this.#withDrift(stack, state)));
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

  /** Runs a command in the stack's instance at a construct path, or in the only one below that path. */
  async exec(stack: StackSelector, path: string, options: AttachOptions): Promise<ExecOutcome> {
    return execAt(await this.#siteOf(stack), path, options);
  }

  /** Where the values of an instance or a volume come from. `name` may be a construct path. */
  async explain(name: string, options: ExplainOptions = {}): Promise<Explanation> {
    return explain(survey(await this.#servers.observe(options.remote), this.#kinds), name, options);
  }

  /** The live resources of a kind, such as `"instance"`, or the facts of the `"server"` or of each `"cluster-member"`. */
  async lookUp(kind: string, options: LookUpOptions = {}): Promise<LiveResource[]> {
    if (FACT_KINDS.includes(kind))
      return lookUpFacts(await this.#servers.remotes.connect(options.remote), kind, options);
    return lookUp(await this.#servers.observe(options.remote), this.#kinds.get(kind), options);
  }

  /** The config and device keys that a server takes. */
  async keys(remote?: string): Promise<ServerKeys> {
    const { remotes } = this.#servers;
    return keysOfServer(await remotes.connect(remote), remotes);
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

  async #siteOf(stack: StackSelector): Promise<Site> {
    const [site] = (await this.#servers.sitesOf([emptyStackOf(stack)])) as [Site];
    return stack.anyProject ? { ...site, home: homeOnServer(site) } : site;
  }

  /** What is read from another server or from a secret is not compared, since a monitor has neither. */
  async #withDrift(health: StackHealth, state: Observation): Promise<StackHealth> {
    const site = { manifest: emptyStackOf(health), state, home: health.project };
    const manifest = lastManifestOf(site, "last entry");
    if (!manifest) return health;
    const stacks = stacksAt(manifest, site)
      .filter(({ remote }) => remote === health.remote)
      .map((each) => ({
        manifest: each,
        state,
        home: each.project ?? state.client.defaultProject,
        selected: each.name === health.name,
      }));
    return withDrift(
      health,
      driftIn(await draftOf({ stacks, options: {}, app: manifest.name, kinds: this.#kinds, secrets: () => undefined })),
    );
  }

  async #prepare(manifest: Manifest, options: PlanOptions, assets?: AssetOptions["assets"]): Promise<Prepared> {
    const isSelected = selectsStack(manifest, options.stacks);
    const sites = await this.#servers.sitesOf(stacksInvolved(manifest, isSelected), assets);
    const stacks = sites.map((site) => ({
      ...site,
      selected: isSelected(site.manifest),
      lastDeployed: () => lastDeployedOf(site),
    }));
    const secrets = await this.#readSecrets(manifest.stacks, isSelected, stacks);
    return { stacks, options, app: manifest.name, kinds: this.#kinds, ...secrets };
  }

  async #planRemoval(
    selectors: readonly StackSelector[],
    removal: PlanRequest["removal"],
    { manifest: app, awaitLease, only }: RemovalOptions & Pick<PlanOptions, "only">,
  ): Promise<Deployment> {
    const sites = await this.#servers.sitesOf(selectors.map(emptyStackOf));
    const stacks = sites.map((site, index) => ({
      ...site,
      home: selectors[index]?.anyProject ? homeOnServer(site) : site.home,
      selected: true,
      inCode: app?.stacks.find(({ name }) => name === site.manifest.name),
    }));
    const secrets = await this.#readSecrets(app?.stacks ?? [], () => false, stacks);
    const prepared = { stacks, options: { only }, app: app?.name, kinds: this.#kinds, removal, ...secrets };
    return planDeployment(prepared, { plan: planOf }, { awaitLease });
  }

  async #readSecrets(
    stacks: readonly StackManifest[],
    isSelected: (stack: StackManifest) => boolean,
    sites: readonly (Site & { readonly selected: boolean })[],
  ): Promise<Pick<PlanRequest, "secrets" | "secretValues">> {
    const needed = stacks.filter(isSelected).flatMap(valuesOf);
    const others = [
      ...stacks.filter((stack) => !isSelected(stack)).flatMap(valuesOf),
      ...sites.filter(({ selected }) => selected).flatMap(recordedValuesOf),
    ];
    const values = await readSecrets({ needed, others }, this.#env);
    return { secrets: (token) => values.get(describeSecret(token)), secretValues: [...values.values()] };
  }
}

function emptyStackOf({ name, remote, project }: StackSelector): StackManifest {
  return { name, remote, project, resources: [], outputs: {} };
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
