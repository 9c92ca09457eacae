import { App, Stack } from "@lxdcdk/core";
import { synthesize } from "@lxdcdk/core/synth";
import type { ServerInfo } from "../src/client/index.js";
import { kindOf } from "../src/kinds/index.js";
import { liveOf } from "../src/kinds/live.js";
import type { Address } from "../src/model/address.js";
import { type Body, type Fields, unflatten } from "../src/model/fields.js";
import type { Live } from "../src/model/live.js";
import { formatMarker, MARKER_KEY, type Marker } from "../src/model/marker.js";
import { conclude, draftAll, type Planned } from "../src/plan/planner.js";
import type { PlanRequest } from "../src/plan/request.js";

// The planner is a pure function of a manifest and a list of resources. These help to call it.

export const SEEDED = { seed: 20_240_101, numRuns: 200 };

export type Define = (stack: Stack) => unknown;

const SERVER: ServerInfo = {
  ...{ flavor: "incus", version: "", id: "", member: "", clustered: false, config: {} },
  ...{ extensions: new Set(), drivers: ["lxc"] },
};

export function manifestOf(define: Define) {
  const app = new App();
  define(new Stack(app, "s"));
  return synthesize(app).manifest;
}

/** Plans the stack `s` against these resources. */
export function planOver(resources: readonly Live[], define: Define, more: Partial<PlanRequest> = {}): Planned {
  const world = { remote: "local", server: SERVER, resources, ask: () => undefined, asset: String };
  const stacks = manifestOf(define).stacks.map((manifest) => ({
    manifest,
    world,
    home: "default",
    selected: true,
  }));
  return conclude(draftAll({ stacks, options: {}, secrets: () => undefined, offline: true, ...more }));
}

export function resourceAt(address: Address, body: Body): Live {
  return liveOf(kindOf(address.kind), address, { status: "Stopped", ...body });
}

/** What a plan says that the resources will be. */
export function outcomeOf({ cast }: Planned): Live[] {
  return cast.drafts.flatMap(({ address, after, marker }) => (after ? stored(address, after, marker) : []));
}

export function stored(address: Address, fields: Fields, marker: Marker | undefined): Live {
  const body = unflatten(fields) as Body;
  return resourceAt(address, {
    ...body,
    config: { ...body.config, ...(marker && { [MARKER_KEY]: formatMarker(marker) }) },
  });
}
