import { CATALOG } from "@lxdcdk/core/catalog";
import { LxdcdkError, sortKeys } from "@lxdcdk/core/manifest";
import { type Client, hasCode, type InstanceRef, poll, ServerError } from "../../client/index.js";
import { keyOf } from "../../model/address.js";
import { inverted, oncePer } from "../../model/collections.js";
import { type Command, commandOf } from "../../model/command.js";
import { sameValue } from "../../model/fields.js";
import type { Query } from "../../model/live.js";
import { commit, type Job, type Step, type Steps } from "../../provider/job.js";
import type { Kind } from "../../provider/kind.js";
import { notice, type Proposals, refuse } from "../../provider/proposal.js";
import {
  contentsOf,
  type DesiredResource,
  type Graph,
  instancesOfMember,
  interruptedBy,
  isNew,
  isRealChange,
  type Resource,
  runsAfterwards,
  titleOf,
} from "../../provider/resource.js";
import { checkFailure, withOnFailure } from "../instance/exec.js";
import { bootSecondsOf, refOf } from "../instance/state.js";
import { guestKind, instanceOf } from "./kind.js";

// A health check leaves nothing in the guest, so deleting one only removes its marker.
export const guestCheck: Kind = {
  ...guestKind(CATALOG["guest-check"], { desired: [recordCheck], rerunAfter }, checkSteps, []),
  inspect: { probe },
};

/** The marker holds the check with its deploy-time values filled in, and so also shows when one of those changes. */
function* recordCheck(resource: DesiredResource): Proposals {
  const { graph, desired, live } = resource;
  const resolved = graph.resolve(desired.manifest.spec);
  const check = "value" in resolved ? commandOf(resolved.value) : undefined;
  if (graph.isSecret(desired.manifest.spec) || graph.secrets.areIn(check)) {
    const message = "It holds a secret, and a health check is recorded on the server, where its guest can read it.";
    return yield refuse({ message, mend: "Put the secret in a GuestFile, and have the check read that." });
  }
  const instance = graph.parentOf(resource);
  const recorded = live?.marker?.check;
  const mayChange = "missing" in resolved && resolved.later;
  yield { marker: { check: mayChange ? undefined : (check ?? recorded) } };
  if (instance && !runsAfterwards(instance)) {
    yield notice({ message: `This does not run while the ${titleOf(instance)} is stopped.` });
    return yield { edits: [], hasWork: false };
  }
  if (isNew(resource)) return;
  const untimed = (command: Command): Command => sortKeys({ ...command, timeout: undefined });
  const hasChanged = check !== undefined && recorded !== undefined && !sameValue(untimed(check), untimed(recorded));
  const edits = resource.edits.filter(({ id }) => id !== "timeout");
  yield { edits, hasWork: resource.hasWork || mayChange || hasChanged };
}

/** For each instance, the changes to profiles, volumes and networks that reach it. */
const changesReaching = oncePer((graph: Graph) =>
  inverted(
    graph.resources.map((each) => [each, [...each.reaches.map(({ instance }) => instance), ...interruptedBy(each)]]),
  ),
);

/** A member of a rollout is one service, so a change to any of its instances calls for all its checks. */
function rerunAfter(check: Resource): Resource[] {
  const instance = check.graph.parentOf(check);
  return instance && runsAfterwards(instance) ? instancesOfMember(instance).flatMap(changesTo) : [];
}

function changesTo(instance: Resource): Resource[] {
  const writesInGuest = ({ kind, action }: Resource): boolean =>
    !kind.api && kind.name !== guestCheck.name && !(kind.name === "guest-command" && action === "delete");
  // The instance's own change comes after those that reach it.
  const own = isRealChange(instance) || instance.live?.marker?.turn ? [instance] : undefined;
  const inside = contentsOf(instance).filter((each) => writesInGuest(each) && isRealChange(each));
  return [...(own ?? changesReaching(instance.graph).get(instance) ?? []), ...inside];
}

function checkSteps(resource: DesiredResource): Steps {
  const { graph, desired, marker, hasWork, edits } = resource;
  const instance = graph.parentOf(resource);
  if (!instance || !runsAfterwards(instance) || !(isNew(resource) || hasWork || edits.length > 0)) return [commit];
  const run: Step = async (job) => {
    const check = marker.check ?? commandOf(await job.resolve(desired.manifest.spec));
    // A check that never passes is recorded all the same, so that `status` shows it.
    await job.commit(() => ({ check, unfinished: { run: true } }));
    const passed = awaitPass(job, check, check.timeout ?? bootSecondsOf(instance));
    await withOnFailure(job, instanceOf(job), desired.manifest.options?.onFailure, passed);
    await job.commit(() => ({ check, unfinished: undefined }));
  };
  return [run];
}

async function awaitPass(job: Job, check: Command, seconds: number): Promise<void> {
  job.progress("waiting until it passes");
  const read = (secondsLeft: number) => failureOf(job.client, instanceOf(job), check, Math.max(1, secondsLeft));
  const failure = await poll(seconds, read, (each) => each === undefined);
  if (failure !== undefined) throw new LxdcdkError(`After ${seconds} s, the check ${failure}`);
}

/** A guest that is rebooting cannot run a command, which counts as a check that does not pass yet. */
function failureOf(
  client: Client,
  instance: InstanceRef,
  check: Command,
  seconds: number,
): Promise<string | undefined> {
  return checkFailure(client, instance, check, seconds).catch((error: unknown) => {
    if (!(error instanceof ServerError) || hasCode(error, "forbidden")) throw error;
    return `cannot run: ${error.reason}`;
  });
}

/** A monitor cannot wait for as long as a deploy waits for a boot. */
const LONGEST_PROBE = 10;

function probe({ address, live }: Resource): Query<string | undefined> | undefined {
  const check = live?.marker?.check;
  if (!check) return undefined;
  const instance = refOf({ ...address, name: address.parent ?? "" });
  const seconds = Math.min(check.timeout ?? LONGEST_PROBE, LONGEST_PROBE);
  return {
    id: `probe ${keyOf(address)}`,
    run: (client) =>
      checkFailure(client, instance, check, seconds).catch((error: unknown) => {
        if (!LxdcdkError.is(error)) throw error;
        return `cannot run. ${error.message}`;
      }),
  };
}
