import type { Client, Remotes } from "../client/index.js";
import type { Store } from "./store.js";

/** The ways to one server during a deploy. */
export interface Access {
  readonly client: Client;
  readonly remotes: Remotes;
  readonly store: Store;
  /** The work that is done once, by its key. */
  readonly shared: Map<string, Promise<unknown>>;
}
