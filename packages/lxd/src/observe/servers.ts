import { setImmediate } from "node:timers/promises";
import {
  allHooksOf,
  inputsOf,
  LxdcdkError,
  type Manifest,
  type StackManifest,
  type Value,
} from "@lxdcdk/core/manifest";
import { type Client, type ConnectOptions, Remotes } from "../client/index.js";
import { DEFAULT_PROJECT } from "../model/address.js";
import { historyProfilesOf } from "../model/history.js";
import type { Live, ServerState } from "../model/live.js";
import type { Registry } from "../provider/kind.js";
import { Observation, observe } from "./observe.js";

/** A deployed stack, named without its code. */
export interface StackSelector {
  readonly name: string;
  /** @default the default remote */
  readonly remote?: string;
  /** Its home project. @default the remote's default project */
  readonly project?: string;
  /** Take whichever project has a stack of this name. @default false */
  readonly anyProject?: boolean;
}

/** The selected stacks, those that they depend on, and all that share a remote with any of these. */
export function stacksInvolved({ stacks }: Manifest, isSelected: (stack: StackManifest) => boolean): StackManifest[] {
  const selected = stacks.filter(isSelected);
  if (selected.length === stacks.length) return selected;
  const paths = selected.flatMap((stack) => [
    ...stack.resources.flatMap(({ dependsOn = [], triggers = [] }) => [...dependsOn, ...triggers]),
    ...inputsOf(valuesOf(stack)).flatMap((input) => (input.$token === "attribute" ? input.path : [])),
  ]);
  const needed = new Set(paths.map((path) => path.split("/")[0]));
  const remotes = new Set(stacks.filter((it) => isSelected(it) || needed.has(it.name)).map(({ remote }) => remote));
  return stacks.filter(({ remote }) => remotes.has(remote));
}

/** Everything in a stack that can hold a token. */
export function valuesOf({ resources, outputs, rollouts }: StackManifest): Value[] {
  return [
    ...resources.flatMap(({ spec, options = {} }) => [spec, options as Value]),
    ...Object.values(outputs).map(({ value }) => value),
    ...allHooksOf(rollouts).map(({ spec }) => spec),
  ];
}

/** The commands that a stack's markers have recorded, whose secrets may since have left the code. */
export function recordedValuesOf({ manifest, state, home }: Site): Value[] {
  return state.resources.flatMap(({ marker }) =>
    marker?.commands && marker.stack === manifest.name && marker.home === home ? Object.values(marker.commands) : [],
  );
}

/** The home project of the one stack of this name on the server. */
export function homeOnServer({ manifest: { name }, state, home }: Site): string {
  // A stack whose last deploy removed everything still has its history.
  const homes = new Set(
    state.resources.flatMap(({ address: { kind, name: project } }) =>
      kind === "project" && historyProfilesOf(state, name, project).length > 0 ? project : [],
    ),
  );
  for (const { marker } of state.resources) if (marker?.stack === name) homes.add(marker.home);
  if (homes.size <= 1) return [...homes][0] ?? home;
  throw new LxdcdkError({
    message: `There is a stack "${name}" in each of the projects ${[...homes].sort().join(", ")}.`,
    mend: "Say which with --project.",
  });
}

/** A stack, and the server that it lives on. */
export interface Site {
  readonly manifest: StackManifest;
  readonly state: Observation;
  readonly home: string;
}

/** Observes servers by the names of their remotes. */
export class Servers {
  readonly remotes: Remotes;
  readonly #prefetched = new Map<Client, Promise<Live[]>>();

  constructor(
    options: ConnectOptions,
    readonly kinds: Registry,
  ) {
    this.remotes = new Remotes(options);
  }

  /** Starts the listing that the next observation will use. That observation reports any failure. */
  prefetch(remote: string | undefined): Promise<void> {
    const list = async (client: Client): Promise<void> => {
      const resources = observe(client, this.kinds);
      this.#prefetched.set(client, resources);
      // A failure is reported by the call that uses the listing.
      resources.catch(() => {});
      // On a unix socket, a request needs a turn of the event loop to connect, and one to be written.
      await setImmediate();
      await setImmediate();
    };
    return this.remotes
      .connect(remote)
      .then(list)
      .catch(() => {});
  }

  async observe(remote: string | undefined, asset = noAsset): Promise<Observation> {
    const client = await this.remotes.connect(remote);
    const resources = this.#prefetched.get(client) ?? observe(client, this.kinds);
    this.#prefetched.delete(client);
    return new Observation(client, this.remotes, await resources, asset);
  }

  /** Remotes that show the same projects of one server share an observation, so that their stacks see each other. */
  async sitesOf(stacks: readonly StackManifest[], asset?: ServerState["asset"]): Promise<Site[]> {
    const observations = new Map<Client, Promise<Observation>>();
    const sites = await Promise.all(
      stacks.map(async (manifest) => {
        const client = await this.remotes.connect(manifest.remote);
        const observation = observations.get(client) ?? this.observe(client.remote, asset);
        observations.set(client, observation);
        return { manifest, state: await observation, home: manifest.project ?? client.defaultProject };
      }),
    );
    if (observations.size === 1) return sites;
    const byView = new Map(sites.toReversed().map(({ state }) => [viewOf(state), state]));
    return sites.map((site) => ({ ...site, state: byView.get(viewOf(site.state)) ?? site.state }));
  }
}

/** Equal for two remotes that show the same projects of one server. */
function viewOf({ server, resources }: Observation): string {
  const projects = new Set(resources.map(({ address }) => address.project ?? DEFAULT_PROJECT));
  return JSON.stringify([server.id, [...projects].sort()]);
}

function noAsset(sha256: string): string {
  throw new LxdcdkError({
    message: `There is no file for the asset ${sha256}.`,
    mend: "Pass `assets` with the manifest.",
  });
}
