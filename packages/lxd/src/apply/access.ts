import pLimit from "p-limit";
import { type Client, type Remotes, resendingAfter, ServerError } from "../client/index.js";
import type { Scene } from "../kinds/draft.js";
import type { KnownSecrets } from "../model/secret.js";
import { Observation } from "../observe/observation.js";
import { observe } from "../observe/observe.js";
import { survey } from "../plan/survey.js";
import { Store } from "./store.js";

/** A listing can fail while this same deploy deletes what it lists. */
const LISTING_FAILED = { matches: (error: unknown) => error instanceof ServerError, attempts: 5, pauseMs: 50 };

/** What the jobs of one deploy share of one server. */
export class Access {
  readonly client: Client;
  readonly store: Store;
  /** The work that is done once, by its key. */
  readonly shared = new Map<string, Promise<unknown>>();
  readonly #listings = pLimit(1);
  #nextListing: Promise<Scene> | undefined;

  constructor(
    private readonly world: Observation,
    readonly remotes: Remotes,
    readonly secrets: KnownSecrets,
  ) {
    this.client = world.client;
    this.store = new Store(world.client);
  }

  /** A listing that starts after this call. Jobs that ask while one is under way share the next. */
  observe(): Promise<Scene> {
    this.#nextListing ??= this.#listings(async () => {
      this.#nextListing = undefined;
      const resources = await resendingAfter(LISTING_FAILED, () => observe(this.client));
      return survey(new Observation(this.client, this.remotes, resources, this.world.asset));
    });
    return this.#nextListing;
  }
}
