import { App, Stack } from "@lxdcdk/core";
import { synthesize } from "@lxdcdk/core/synth";
import type { ServerInfo } from "../src/client/index.js";
import { KINDS } from "../src/kinds/index.js";
import type { Address } from "../src/model/address.js";
import type { Body } from "../src/model/body.js";
import { type Fields, unflatten } from "../src/model/fields.js";
import type { Live } from "../src/model/live.js";
import { formatMarker, MARKER_KEY, type Marker } from "../src/model/marker.js";
import type { PlanRequest } from "../src/plan/context.js";
import { conclude, draftAll, type Program } from "../src/plan/planner.js";
import { knownByMarker, liveOf } from "../src/provider/markers.js";

// The planner is a pure function of a manifest and a list of resources. These help to call it.

export const SEEDED = { seed: 20_240_101, numRuns: 200 };

export type Define = (stack: Stack) => unknown;

const SERVER: ServerInfo = {
  ...{ flavor: "incus", version: "", id: "", member: "", clustered: false, isRestricted: false, config: {} },
  ...{ extensions: new Set(), drivers: ["lxc"] },
};

export function manifestOf(define: Define) {
  const app = new App();
  define(new Stack(app, "s"));
  return synthesize(app).manifest;
}

/** How the server differs from a plain Incus. `answers` has the results of queries, by their ids. */
export interface Setting extends Partial<PlanRequest> {
  readonly server?: Partial<ServerInfo>;
  readonly answers?: Readonly<Record<string, unknown>>;
}

/** Plans the stack `s` against these resources. */
export function planOver(resources: readonly Live[], define: Define, setting: Setting = {}): Program {
  const { server, answers = {}, ...more } = setting;
  const query = ({ id }: { id: string }): any => answers[id];
  const state = { remote: "local", server: { ...SERVER, ...server }, resources, query, asset: String };
  const stacks = manifestOf(define).stacks.map((manifest) => ({
    manifest,
    state,
    home: "default",
    selected: true,
  }));
  return conclude(draftAll({ kinds: KINDS, stacks, options: {}, secrets: () => undefined, offline: true, ...more }));
}

export function resourceAt(address: Address, body: Body): Live {
  return liveOf(KINDS.get(address.kind), address, { status: "Stopped", ...body });
}

/** What a plan says that the resources will be. */
export function outcomeOf({ resources }: Program): Live[] {
  return resources.flatMap(({ address, after, marker }) =>
    after ? stored(address, after, marker?.turn ? { ...marker, turn: undefined } : marker) : [],
  );
}

/** The resources of an app that is deployed, with every instance running. */
export function running(define: Define): Live[] {
  return outcomeOf(planOver([], define)).map((it) => ({ ...it, body: { ...it.body, status: "Running" } }));
}

export function stored(address: Address, fields: Fields, marker: Marker | undefined): Live {
  const kind = KINDS.get(address.kind);
  if (!kind.api) return knownByMarker(kind, address, marker);
  const body = unflatten(fields) as Body;
  return resourceAt(address, {
    ...body,
    config: { ...body.config, ...(marker && { [MARKER_KEY]: formatMarker(marker) }) },
  });
}
