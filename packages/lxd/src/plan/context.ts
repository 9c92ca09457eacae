import {
  type AttributeToken,
  evaluate,
  type Input,
  inputsOf,
  type Json,
  LxdcdkError,
  type Manifest,
  type Problem,
  type StackManifest,
  type Value,
} from "@lxdcdk/core/manifest";
import { DEFAULT_PROJECT } from "../model/address.js";
import type { Backup } from "../model/archive.js";
import { configField, idsIn, textAt } from "../model/fields.js";
import type { RollbackRecord, StoredEntry } from "../model/history.js";
import type { Live, RunQuery, ServerState } from "../model/live.js";
import { SECRET } from "../model/marker.js";
import { describeSecret, KnownSecrets, type SecretLookUp, withLines } from "../model/secret.js";
import type { Attribute, Kind, Registry } from "../provider/kind.js";
import { type Graph, keepsSecretAt, type Resolution, type Resource, titleOf } from "../provider/resource.js";
import type { Draft } from "./draft.js";
import { ResourceGraph } from "./graph.js";
import type { PlanOptions } from "./types.js";

/** All that a plan is made from. */
export interface PlanRequest {
  /** The stacks to plan, and those of the app that they can see or read from. */
  readonly stacks: readonly PlannedStack[];
  readonly kinds: Registry;
  readonly options: PlanOptions;
  readonly secrets: SecretLookUp;
  /** All of the app's secrets that this machine has, also those of stacks that are not planned. @default none */
  readonly secretValues?: readonly string[];
  /** The name of the app. Absent: it has none, or there is no app. */
  readonly app?: string;
  /** In place of `options.only`: exactly these construct paths, and what they depend on. */
  readonly paths?: ReadonlySet<string>;
  /** With `paths`: every other resource is selected too, except those at these construct paths. */
  readonly leftOut?: ReadonlySet<string>;
  /** What becomes of resources that the stacks own and do not declare. @default they are pruned */
  readonly removal?: "destroy" | "destroy-retained" | "release";
  /** Construct paths or globs: restart these instances as they are, and compare nothing with the code. */
  readonly restarts?: readonly string[];
  /** Export the instances and volumes as they are, and compare nothing with the code. */
  readonly exports?: boolean;
  /** What the plan would create, and this holds, is restored from it. */
  readonly backup?: Backup;
  /** The plan was approved without `--snapshot`, so it may not delete an instance that an earlier rebuild kept. */
  readonly sparesKept?: boolean;
  /** No server was read: what the app refers to is taken to exist, and deploy-time values get stand-ins. */
  readonly offline?: boolean;
}

/** A stack, and where it lives. */
export interface PlannedStack {
  readonly manifest: StackManifest;
  readonly state: ServerState;
  readonly home: string;
  readonly selected: boolean;
  /** In a removal: the stack as the app declares it, if the app is at hand. */
  readonly inCode?: StackManifest;
  /** Reads the stack as its last deploy left it, if the history has that. */
  readonly lastDeployed?: () => StackManifest | undefined;
  /** The manifest is that of an earlier deploy, which the plan goes back to. */
  readonly rollback?: Rollback;
}

export interface Rollback extends RollbackRecord {
  /** The same for each attempt at one rollback. */
  readonly id: string;
  /** The entry that it goes back to. Absent: there was none, and the stack was empty. */
  readonly target?: StoredEntry;
  /** The names of the snapshots that the undone deploys took, oldest first. A resource gets the first that it has. */
  readonly snapshots?: readonly string[];
  /** The number of the first undone entry that took none. Later snapshots hold what it did, and so are of no use. */
  readonly uncovered?: number;
}

/** Returns a test for whether a stack is among the named ones. Without names, every stack is. */
export function selectsStack(
  { stacks }: Manifest,
  names: readonly string[] | undefined,
): (stack: StackManifest) => boolean {
  const unknown = names?.filter((name) => !stacks.some((stack) => stack.name === name)) ?? [];
  if (unknown.length > 0)
    throw new LxdcdkError(unknown.map((name) => ({ message: `The app has no stack "${name}".` })));
  return (stack) => names?.includes(stack.name) ?? true;
}

/** What the executor may ask of the values in a plan. */
export interface PlanValues {
  readonly secrets: KnownSecrets;
  /** The resource that an attribute is read from. */
  sourceOf(token: AttributeToken): Resource | undefined;
  resolve(value: Value): Resolution;
  isSecret(value: Value | undefined): boolean;
}

/** The drafts of one plan on all its servers, and the values that they read from each other. */
export class PlanContext implements PlanValues {
  readonly problems: Problem[] = [];
  readonly notices: Problem[] = [];
  readonly warnings: Problem[] = [];
  /** The desired resources, by construct path. */
  readonly desired = new Map<string, Draft>();
  readonly secrets = new KnownSecrets();
  readonly #graphs = new Map<ServerState, ResourceGraph>();

  constructor(readonly request: PlanRequest) {
    for (const { state } of request.stacks) this.graphOf(state);
    this.secrets.add([...(request.secretValues ?? []).flatMap(withLines), ...this.resources.flatMap(storedSecretsOf)]);
  }

  graphOf(state: ServerState): ResourceGraph {
    const graph = this.#graphs.get(state) ?? new ResourceGraph(state, this);
    this.#graphs.set(state, graph);
    return graph;
  }

  /** Records what the server may refuse. It fails a strict plan. */
  warn(problem: Problem): void {
    (this.request.options.strict ? this.problems : this.warnings).push(problem);
  }

  get graphs(): ResourceGraph[] {
    return [...this.#graphs.values()];
  }

  get resources(): Draft[] {
    return ([] as Draft[]).concat(...this.graphs.map(({ resources }) => resources));
  }

  /** The stack of the app that a resource's marker names. */
  ownerOf({ graph, live }: Resource): PlannedStack | undefined {
    const marker = live?.marker;
    if (!marker) return undefined;
    return this.request.stacks.find(
      ({ manifest, home, state }) => manifest.name === marker.stack && home === marker.home && state === graph.state,
    );
  }

  sourceOf({ path, of }: AttributeToken): Draft | undefined {
    if (!of) return this.desired.get(path);
    const stack = this.request.stacks.find(({ manifest }) => manifest.name === path);
    return stack && this.graphOf(stack.state).find({ ...of, project: of.project ?? stack.home });
  }

  resolve(value: Value): Resolution {
    if (typeof value !== "object") return { value };
    const known = new Map<Input, Json>();
    const unknown: Extract<Resolution, { missing: string }>[] = [];
    for (const input of inputsOf(value)) {
      const resolution = this.#lookUp(input);
      if ("value" in resolution) known.set(input, resolution.value);
      else unknown.push(resolution);
    }
    const obstacle = unknown.find(({ later }) => !later) ?? unknown[0];
    return obstacle ?? { value: evaluate(value, (input) => known.get(input) ?? null) };
  }

  /** Whether a value holds a secret, or is read from a key that does. */
  isSecret(value: Value | undefined): boolean {
    if (typeof value !== "object") return false;
    return inputsOf(value).some((input) => {
      if (input.$token === "secret") return true;
      if (input.attribute !== "config") return false;
      const source = this.sourceOf(input);
      return (
        source !== undefined && keepsSecretAt(source, input.key === undefined ? undefined : configField(input.key))
      );
    });
  }

  /** Why each secret of a declared resource that this machine lacks cannot be read. */
  missingSecretsOf({ desired }: Draft): string[] {
    const { spec = {}, options = {} } = desired?.manifest ?? {};
    return this.missingSecretsIn([spec, options as Value]);
  }

  missingSecretsIn(value: Value): string[] {
    return inputsOf(value).flatMap((input) => {
      const resolution = input.$token === "secret" && this.resolve(input);
      return resolution && "missing" in resolution ? resolution.missing : [];
    });
  }

  #lookUp(input: Input): Resolution {
    if (input.$token === "attribute") return this.#attribute(input);
    const value = this.request.secrets(input);
    if (value !== undefined) return { value };
    return { missing: `The secret in ${describeSecret(input)} is missing or empty.`, later: false, secret: true };
  }

  #attribute(token: AttributeToken): Resolution {
    const source = this.sourceOf(token);
    const { offline } = this.request;
    if (source?.after && (source.action === "create" || source.kind.attributes?.mayChange(token, source))) {
      return { missing: "It is known only during the deploy.", later: true };
    }
    if (offline) return { value: standInFor(token, source) };
    if (!source?.after || !source.live) {
      const subject = token.of ? `There is no ${token.of.kind} "${token.of.name}"` : `${token.path} is not deployed`;
      return { missing: `${subject}.`, later: false };
    }
    const found = readAttributeOf(source.kind, token, source.live, source.graph.query);
    return "value" in found ? found : { missing: `The ${titleOf(source)} ${found.missing}.`, later: !!found.mayCome };
  }
}

/** What an attribute is taken to be when there is no server to ask. It survives a rename and a move in the code. */
export function standInFor({ of, attribute, key }: AttributeToken, source: Draft | undefined): string {
  return `<${[source?.live?.address.name ?? source?.address.name ?? of?.name, attribute, key].filter(Boolean).join(" ")}>`;
}

export function readAttributeOf(kind: Kind, token: AttributeToken, live: Live, query: RunQuery): Attribute {
  return kind.attributes?.read(token, live, query) ?? { missing: `has no ${token.attribute}` };
}

/** The values that a resource has on the server in the fields that its marker calls secret. */
function storedSecretsOf({ live }: Resource): string[] {
  const declared = live?.marker?.declared ?? {};
  return idsIn(declared).flatMap((id) => (declared[id] === SECRET && textAt(live?.fields, id)) || []);
}

/** A server's resources, linked to each other as in a plan, with no app and no change. */
export function survey(state: ServerState, kinds: Registry): Graph {
  const stack = { manifest: { name: "", resources: [], outputs: {} }, state, home: DEFAULT_PROJECT, selected: false };
  return new PlanContext({ stacks: [stack], kinds, options: {}, secrets: () => undefined }).graphOf(state);
}
