import { keyOf } from "../model/address.js";
import { type FieldWrite, labelOf, sameValue } from "../model/fields.js";
import type { Marker } from "../model/marker.js";
import { type Job, runSteps, type Step, type Steps } from "./job.js";
import type { Interim } from "./proposal.js";
import { changedSincePlan } from "./recheck.js";
import type { Resource } from "./resource.js";

/** A resource, and the state that it has to be in for some change. */
interface InterimState {
  readonly resource: Resource;
  readonly interim: Interim;
}

/** Puts resources in their interim states, and runs the steps. After a failure they get their earlier values back. */
export function afterInterimStates(states: readonly InterimState[], steps: Steps): Step {
  return async (job) => {
    const entered: InterimState[] = [];
    try {
      for (const state of states) {
        const { resource, interim } = state;
        // The server saves a profile even if the write fails for one of its instances.
        if (!interim.isHarmless) entered.unshift(state);
        const enter = (): Promise<void> => write(job, resource, interim.writes);
        // All that is in one project asks for the same state of it.
        await job.once(JSON.stringify(["interim", keyOf(resource.address), interim.writes]), enter);
      }
      await runSteps(job, steps);
    } catch (error) {
      for (const { resource, interim } of entered) {
        const earlier = interim.writes.map(({ id }) => ({ id, after: resource.before?.get(id) }));
        // The failed change may have got far enough to rule them out. The next deploy then carries on.
        await write(job, resource, earlier).catch(() => undefined);
      }
      throw error;
    }
  };
}

function write(job: Job, resource: Resource, writes: readonly FieldWrite[]): Promise<void> {
  const own = resource === job.resource ? job : job.on(resource);
  return job.client.locks.hold([`interim state of ${keyOf(resource.address)}`], () =>
    own.modify(({ marker, fields }) => {
      const changed = writes.find(
        ({ id }) => ![resource.before, resource.interim].some((known) => sameValue(known?.get(id), fields.get(id))),
      );
      if (changed) throw changedSincePlan(resource, `has got another value for ${labelOf(changed.id)}`);
      return { marker: marker && { ...marker, declared: declaredAfter(writes, resource, marker) }, writes };
    }),
  );
}

/** What an interim state adds counts as declared, so that the next deploy removes it even under `drift: "keep"`. */
function declaredAfter(
  writes: readonly FieldWrite[],
  { before, live }: Resource,
  { declared }: Marker,
): Marker["declared"] {
  const added = writes.filter(({ id }) => !before?.has(id) && live?.marker?.declared[id] === undefined);
  const others = Object.entries(declared).filter(([id]) => !added.some((write) => write.id === id));
  return Object.fromEntries([...others, ...added.flatMap(({ id, after }) => (after === undefined ? [] : [[id, ""]]))]);
}
