import { LxdcdkError } from "@lxdcdk/core/manifest";
import type { Client, Remotes, ServerInfo } from "../client/index.js";
import type { Address } from "./address.js";
import type { Body } from "./body.js";
import type { Fields } from "./fields.js";
import type { Marker } from "./marker.js";

/** A resource as it is on the server. */
export interface Live {
  readonly address: Address;
  readonly body: Body;
  /** The fields that are compared: no empty ones, and no markers. */
  readonly fields: Fields;
  /** Absent: the resource is foreign. */
  readonly marker?: Marker;
  /** Only its marker or an unusable remnant is there: it was deleted by hand, or never finished. */
  readonly gone?: true;
  /** Why the server shows no more than its name, so that not even its owner is known. */
  readonly unreadable?: string;
}

/** A read of something that listings do not cover, and that is too slow to read for every resource. */
export interface Query<Result> {
  /** Queries with one id are run once. */
  readonly id: string;
  run(client: Client, remotes: Remotes): Promise<Result>;
}

/** Returns a query's result if it has been fetched. If not, it is fetched, and the caller is run again. */
export type RunQuery = <Result>(query: Query<Result>) => Result | undefined;

/** All that is known of one server. */
export interface ServerState {
  readonly remote: string;
  readonly server: ServerInfo;
  readonly resources: readonly Live[];
  /** The profiles that hold the histories of stacks. They are no resources. */
  readonly histories?: readonly Live[];
  readonly query: RunQuery;
  /** The file on this machine that has this content. */
  asset(sha256: string): string;
}

/** The file that holds an asset, unless this machine lacks it. */
export function assetIfAny(state: ServerState, sha256: string): string | undefined {
  try {
    return state.asset(sha256);
  } catch (error) {
    if (!LxdcdkError.is(error)) throw error;
    return undefined;
  }
}
