import { LxdcdkError, type StackManifest } from "@lxdcdk/core/manifest";
import { type Client, type ConnectOptions, Remotes } from "../client/index.js";
import { DEFAULT_PROJECT } from "../model/address.js";
import type { Live, World } from "../model/live.js";
import { Observation } from "./observation.js";
import { observe } from "./observe.js";

/** A stack, and the server that it lives on. */
export interface Site {
  readonly manifest: StackManifest;
  readonly world: Observation;
  readonly home: string;
}

/** Observes servers by the names of their remotes. */
export class Servers {
  readonly remotes: Remotes;
  readonly #prefetched = new Map<Client, Promise<Live[]>>();

  constructor(options: ConnectOptions) {
    this.remotes = new Remotes(options);
  }

  /** Starts the listing that the next observation will use. Any failure is that one's to report. */
  prefetch(remote: string | undefined): Promise<void> {
    const list = async (client: Client): Promise<void> => {
      const resources = observe(client);
      this.#prefetched.set(client, resources);
      await resources;
    };
    return this.remotes
      .connect(remote)
      .then(list)
      .catch(() => {});
  }

  async observe(remote: string | undefined, asset = noAsset): Promise<Observation> {
    const client = await this.remotes.connect(remote);
    const resources = this.#prefetched.get(client) ?? observe(client);
    this.#prefetched.delete(client);
    return new Observation(client, this.remotes, await resources, asset);
  }

  /** Remotes that show the same projects of one server share an observation, so that their stacks see each other. */
  async sitesOf(stacks: readonly StackManifest[], asset?: World["asset"]): Promise<Site[]> {
    const observations = new Map<Client, Promise<Observation>>();
    const sites = await Promise.all(
      stacks.map(async (manifest) => {
        const client = await this.remotes.connect(manifest.remote);
        const observation = observations.get(client) ?? this.observe(client.remote, asset);
        observations.set(client, observation);
        return { manifest, world: await observation, home: manifest.project ?? client.defaultProject };
      }),
    );
    if (observations.size === 1) return sites;
    const byView = new Map(sites.toReversed().map(({ world }) => [viewOf(world), world]));
    return sites.map((site) => ({ ...site, world: byView.get(viewOf(site.world)) ?? site.world }));
  }
}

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
