import type { FileHost } from "../../client/index.js";
import type { Fields } from "../../model/fields.js";
import type { Impact } from "../../model/impact.js";
import { commit, type Job, type Steps, useNewAddress, withParentDisk } from "../../provider/job.js";
import type { Kind, Review } from "../../provider/kind.js";
import type { Proposal } from "../../provider/proposal.js";
import { type DesiredResource, isDesired, isNew, isRunning, type Resource, titleOf } from "../../provider/resource.js";
import { awaitAgent } from "../instance/agent.js";
import { refOf } from "../instance/state.js";
import { orderDelete, placeOnMount } from "./delete-order.js";

/** The steps with which a guest kind creates, updates or replaces a resource. */
type Put = (resource: DesiredResource) => Steps;

/** A kind that lives inside an instance, where the server knows nothing of it. */
export function guestKind(facts: Kind["facts"], review: Review, put: Put, remove: Steps, defaults?: Fields): Kind {
  const write = (resource: Resource): Steps =>
    isDesired(resource)
      ? [awaitAgent, ...withParentDisk("guest", [useNewAddress, ...put(resource)])]
      : withParentDisk("guest", [commit]);
  return {
    name: facts.name,
    facts,
    noun: () => facts.noun,
    schema: { isFixed: () => false, serverChooses: () => false, defaults },
    review: { claims: placeOnMount, ...review, final: [...(review.final ?? []), orderDelete] },
    rename: facts.movable && { parts: facts.movable },
    create: write,
    update: write,
    replace: write,
    delete: () => [remove.length > 0 && awaitAgent, ...withParentDisk("guest", remove)],
  };
}

/** The instance, or the volume, that the job's resource is in. */
export function instanceOf({ address }: Job): FileHost {
  return refOf({ ...address, name: address.parent ?? "" });
}

/** The impact of work in a guest. */
export function impactOn(instance: Resource): Impact {
  return isRunning(instance) && !isNew(instance) ? "live" : "none";
}

/** A command disturbs only an instance that was running, but can destroy data in any that exists. */
export function impactOfCommand(instance: Resource, declared: Impact = "live"): Pick<Proposal, "impact" | "rolling"> {
  const applies = declared === "data-loss" ? instance.action !== "create" : impactOn(instance) !== "none";
  return { impact: applies ? declared : "none", rolling: applies && declared === "restart" };
}

/** Puts work off while its instance stays stopped. The marker has it as pending. */
export function putOff(instance: Resource): Proposal {
  const notice = { message: `This waits for a deploy in which ${titleOf(instance)} runs.` };
  return { notice, edits: [], hasWork: false, marker: { unfinished: { run: true } } };
}
