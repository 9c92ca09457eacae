import type { Json, Value } from "@lxdcdk/core/manifest";
import type { Client, Remotes } from "../client/index.js";
import type { Address } from "../model/address.js";
import type { Body, Fields } from "../model/fields.js";
import type { Live } from "../model/live.js";
import type { Marker, Unfinished } from "../model/marker.js";
import type { Draft, Scene } from "./draft.js";

/** One planned change being carried out, and the means that a kind has for it. */
export interface Job {
  readonly draft: Draft;
  readonly client: Client;
  readonly remotes: Remotes;
  /** `--adopt` names the change, whether or not the plan asked for that. */
  readonly mayAdopt: boolean;
  /** Where the resource is at this moment. */
  readonly address: Address;
  /** Records that the resource is now at its planned address. */
  arrived(): void;
  progress(message: string, percent?: number): void;
  /** Passes on a line from the guest. Secrets are taken out of it. */
  output(line: string): void;
  /** The file on this machine that has this content. */
  asset(sha256: string): string;
  /** Fills in tokens, waiting for those that take a while. */
  resolve(value: Value): Promise<Json>;
  /** Runs `work` once in a deploy for each server and key. Later callers get its result. */
  once<T>(key: string, work: () => Promise<T>): Promise<T>;

  /** The same means for another resource on the server, which this change has to act on too. */
  on(draft: Draft): Job;

  read(): Promise<Live | undefined>;
  /** Reads the resource, and fails unless it is deleted or all that the plan assumed of it still holds. */
  confirm(): Promise<Live | undefined>;
  /** The resource that this one lives in, as it was when the job began. Fails if that is not the planned one. */
  confirmParent(): Promise<Live | undefined>;
  /** Lists the whole server again. */
  observe(): Promise<Scene>;
  /** A request body with these fields, tokens filled in, and the marker if the kind keeps its own. */
  bodyOf(fields: Fields, marker: Marker): Promise<Body>;
  /** Writes into the marker what is about to be done, and nothing else. */
  intend(unfinished: Unfinished): Promise<void>;
  /** Writes the planned edits and the planned marker, with any additions to it. */
  commit(additions?: (current: Live) => Partial<Marker>): Promise<void>;
  /** Clears the record of unfinished work. */
  finish(): Promise<void>;
  /** Reads, revises and writes this resource or another, again if someone else wrote in between. */
  revise(draft: Draft, revision: (current: Live) => Revision): Promise<void>;
}

export interface Revision {
  readonly changes?: Iterable<{ readonly id: string; readonly after?: Value }>;
  /** `undefined` removes it. */
  readonly marker: Marker | undefined;
}
