import { evaluate, type Manifest, type Value } from "@lxdcdk/core/manifest";
import type { ServerInfo } from "../client/index.js";
import { DEFAULT_PROJECT } from "../model/address.js";
import { NO_FIELDS, unflatten } from "../model/fields.js";
import type { Live, ServerState } from "../model/live.js";
import { describeSecret } from "../model/secret.js";
import type { Registry } from "../provider/kind.js";
import { type PlanContext, selectsStack, standInFor } from "./context.js";
import type { Draft } from "./draft.js";
import { conclude, type Drafted, draftAll, throwProblems } from "./planner.js";
import type { Plan, PlanOptions } from "./types.js";

/** Plans `before` from nothing, takes the outcome as the live resources, and plans `after` over those. */
export function planOffline(kinds: Registry, before: Manifest, after: Manifest, options: PlanOptions): Plan {
  const { context } = draftOffline(kinds, before, {}, () => []);
  throwProblems(context);
  const deployedOn = (remote: string): Live[] =>
    context.graphs
      .filter(({ state }) => state.remote === remote)
      .flatMap(({ resources }) => resources.map((it) => asLive(context, it)));
  return conclude(draftOffline(kinds, after, options, deployedOn)).plan;
}

export interface DependencyGraph {
  readonly nodes: readonly {
    readonly path: string;
    readonly stack: string;
    readonly kind: string;
    readonly name: string;
  }[];
  /** Construct paths: `from` needs `to`. */
  readonly edges: readonly { readonly from: string; readonly to: string }[];
}

/** The app's resources, and what each depends on. */
export function dependenciesOf(kinds: Registry, manifest: Manifest): DependencyGraph {
  const { needs } = draftOffline(kinds, manifest, {}, () => []);
  const pathsOf = (resources: readonly Draft[]): string[] =>
    resources.flatMap(({ desired }) => desired?.manifest.path ?? []);
  return {
    nodes: manifest.stacks.flatMap((stack) =>
      stack.resources.map(({ path, kind, name }) => ({ path, stack: stack.name, kind, name })),
    ),
    edges: [...needs].flatMap(([draft, needed]) =>
      pathsOf([draft]).flatMap((from) => pathsOf(needed).map((to) => ({ from, to }))),
    ),
  };
}

class EveryExtension extends Set<string> {
  override has(): boolean {
    return true;
  }
}

const ANY_SERVER: ServerInfo = {
  flavor: "incus",
  version: "",
  id: "",
  member: "",
  clustered: true,
  isRestricted: false,
  config: {},
  extensions: new EveryExtension(),
  drivers: ["lxc", "qemu"],
};

function draftOffline(
  kinds: Registry,
  manifest: Manifest,
  options: PlanOptions,
  deployedOn: (remote: string) => Live[],
): Drafted {
  const states = new Map<string, ServerState>();
  const isSelected = selectsStack(manifest, options.stacks);
  const stacks = manifest.stacks.map((stack) => {
    const { remote = "local", project: home = DEFAULT_PROJECT } = stack;
    const state = states.get(remote) ?? {
      remote,
      server: ANY_SERVER,
      resources: deployedOn(remote),
      query: () => undefined,
      asset: String,
    };
    states.set(remote, state);
    return { manifest: stack, state, home, selected: isSelected(stack) };
  });
  return draftAll({ kinds, stacks, options, app: manifest.name, secrets: describeSecret, offline: true });
}

function asLive(context: PlanContext, { address, after = NO_FIELDS, marker }: Draft): Live {
  const filledIn = (value: Value): Value =>
    evaluate(value, (input) =>
      input.$token === "secret" ? describeSecret(input) : standInFor(input, context.sourceOf(input)),
    );
  const fields = new Map([...after].map(([id, value]) => [id, filledIn(value)]));
  const power = { status: marker?.running === false ? "Stopped" : "Running", last_used_at: new Date(1).toISOString() };
  // A turn that the plan records has ended by the end of the deploy.
  return {
    address,
    fields,
    marker: marker?.turn ? { ...marker, turn: undefined } : marker,
    body: { ...(unflatten(fields) as Live["body"]), ...power },
  };
}
