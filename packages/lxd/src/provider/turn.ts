import { type HookManifest, LxdcdkError } from "@lxdcdk/core/manifest";
import { commandOf } from "../model/command.js";
import type { TurnStage } from "../model/marker.js";
import type { Step, Steps } from "./job.js";
import { type Membership, type Resource, runsAfterwards, titleOf } from "./resource.js";

/** The changes that take one member of a rollout, or one instance outside any, out of service and back. */
export interface Turn<Subject extends Resource = Resource> {
  /** Absent: the instance is in no rollout. */
  readonly membership?: Membership;
  readonly instances: readonly Subject[];
  readonly changes: readonly Subject[];
  /** `new`: it has never been in service. `down`: it is stopped, or an earlier deploy did not finish its turn. */
  readonly state: "new" | "down" | "up";
  /** Its instances' markers show it until it ends. Otherwise the boot that an instance records covers all of it. */
  readonly isRecorded: boolean;
  /** What the markers show during its changes. */
  readonly stage: TurnStage;
  readonly before: readonly Hook<Subject>[];
  readonly after: readonly Hook<Subject>[];
}

export interface Hook<Subject = Resource> {
  readonly manifest: HookManifest;
  readonly instance: Subject;
}

/** The steps before the first change of a turn. */
export function beginTurn({ instances, before, membership, stage }: Turn): Steps {
  const existing = instances.filter(({ action }) => action !== "create");
  return [
    before.length > 0 && recordStage(existing, "open"),
    ...before.map((hook) => runHook(hook, `before ${membership?.member.path}`)),
    recordStage(existing, stage),
  ];
}

/** The steps after the last change of a turn. */
export function endTurn({ instances, after, membership, state }: Turn): Steps {
  // A new instance has only just met its `waitFor`. In any other, a file or a command may have broken that since.
  const serving = membership && state !== "new" ? instances.filter(runsAfterwards) : [];
  return [
    (job) => Promise.all(serving.map((instance) => instance.kind.power?.awaitHealthy(job.on(instance)))),
    after.length > 0 && recordStage(instances, "open"),
    ...after.map((hook) => runHook(hook, `after ${membership?.member.path}`)),
    recordStage(instances, undefined),
  ];
}

function recordStage(instances: readonly Resource[], turn: TurnStage | undefined): Step {
  return (job) =>
    Promise.all(
      instances.map((instance) => job.modify(({ marker }) => ({ marker: marker && { ...marker, turn } }), instance)),
    );
}

function runHook({ manifest, instance }: Hook, moment: string): Step {
  return async (job) => {
    job.progress(`running the hook ${moment}`);
    try {
      const command = commandOf(await job.resolveNow(manifest.spec));
      // The hooks of one batch usually edit the same proxy, so those in one instance do not overlap.
      await job.client.locks.hold([`hooks in ${manifest.instance}`], async () =>
        instance.kind.power?.run(job.on(instance), command, manifest.onFailure),
      );
    } catch (cause) {
      if (!LxdcdkError.is(cause)) throw cause;
      throw new LxdcdkError(`The hook ${moment} failed in the ${titleOf(instance)}. ${cause.message}`, { cause });
    }
  };
}
