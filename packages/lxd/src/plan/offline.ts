import { evaluate, type Manifest, type Value } from "@lxdcdk/core/manifest";
import type { ServerInfo } from "../client/index.js";
import type { Draft } from "../kinds/draft.js";
import { DEFAULT_PROJECT } from "../model/address.js";
import { unflatten } from "../model/fields.js";
import type { Live, World } from "../model/live.js";
import { describeSecret } from "../model/secret.js";
import { type Cast, standInFor } from "./cast.js";
import { conclude, type Drafted, draftAll } from "./planner.js";
import { selectsStack } from "./request.js";
import type { Plan, PlanOptions } from "./types.js";

/**
 * The plan from one version of an app to another, made without a server. It takes `before` to be deployed and
 * untouched, and whatever the app refers to without declaring it to exist.
 */
export function planBetween(before: Manifest, after: Manifest, options: PlanOptions = {}): Plan {
  const { cast } = conclude(draftOffline(before, {}, () => []));
  const deployedOn = (remote: string): Live[] =>
    cast.scenes
      .filter(({ world }) => world.remote === remote)
      .flatMap(({ drafts }) => drafts.map((it) => asLive(cast, it)));
  return conclude(draftOffline(after, options, deployedOn)).plan;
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
export function dependencyGraph(manifest: Manifest): DependencyGraph {
  const { needs } = draftOffline(manifest, {}, () => []);
  const pathsOf = (drafts: readonly Draft[]): string[] =>
    drafts.flatMap(({ declared }) => declared?.resource.path ?? []);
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
  config: {},
  extensions: new EveryExtension(),
  drivers: ["lxc", "qemu"],
};

function draftOffline(manifest: Manifest, options: PlanOptions, deployedOn: (remote: string) => Live[]): Drafted {
  const worlds = new Map<string, World>();
  const isSelected = selectsStack(manifest, options.stacks);
  const stacks = manifest.stacks.map((stack) => {
    const { remote = "local", project: home = DEFAULT_PROJECT } = stack;
    const world = worlds.get(remote) ?? {
      remote,
      server: ANY_SERVER,
      resources: deployedOn(remote),
      ask: () => undefined,
      asset: String,
    };
    worlds.set(remote, world);
    return { manifest: stack, world, home, selected: isSelected(stack) };
  });
  return draftAll({ stacks, options, app: manifest.name, secrets: describeSecret, offline: true });
}

function asLive(cast: Cast, { address, after = new Map(), marker }: Draft): Live {
  const filledIn = (value: Value): Value =>
    evaluate(value, (input) =>
      input.$token === "secret" ? describeSecret(input) : standInFor(input, cast.sourceOf(input)),
    );
  const fields = new Map([...after].map(([id, value]) => [id, filledIn(value)]));
  const state = { status: marker?.running === false ? "Stopped" : "Running", last_used_at: new Date(1).toISOString() };
  return { address, fields, marker, body: { ...(unflatten(fields) as Live["body"]), ...state } };
}
