import type { Client, Remotes, ServerInfo } from "../client/index.js";
import type { Address } from "./address.js";
import type { Body, Fields } from "./fields.js";
import type { Marker } from "./marker.js";

/** A resource as it is on the server. */
export interface Live {
  readonly address: Address;
  readonly body: Body;
  /** The fields that are compared: no empty ones, and no markers. */
  readonly fields: Fields;
  /** Absent: the resource is foreign. */
  readonly marker?: Marker;
  /** Nothing of it is there but its marker: it was deleted by hand, or never finished. */
  readonly gone?: true;
  /** Why the server shows no more than its name, so that not even its owner is known. */
  readonly unreadable?: string;
}

/** Something that listings do not tell, and that is too dear to read for every resource. */
export interface Question<Answer> {
  /** Questions with one id are asked once. */
  readonly id: string;
  answer(client: Client, remotes: Remotes): Promise<Answer>;
}

/** Gives the answer if it has been fetched. If not, it is fetched, and whoever asked is run again. */
export type Ask = <Answer>(question: Question<Answer>) => Answer | undefined;

/** All that is known of one server. */
export interface World {
  readonly remote: string;
  readonly server: ServerInfo;
  readonly resources: readonly Live[];
  readonly ask: Ask;
  /** The file on this machine that has this content. */
  asset(sha256: string): string;
}
