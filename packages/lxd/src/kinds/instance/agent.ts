import { LxdcdkError } from "@lxdcdk/core/manifest";
import { hasCode, listDirectory, poll, ServerError, unlessCode } from "../../client/index.js";
import type { Address } from "../../model/address.js";
import type { Query } from "../../model/live.js";
import type { Job } from "../../provider/job.js";
import { instanceBehind, isNew, isRunning, type Resource, runsAfterwards, titleOf } from "../../provider/resource.js";
import { isVirtualMachine, refOf, waitSecondsOf } from "./state.js";

// The server reaches the files and commands of a virtual machine through an agent, which starts late in the boot.

/** Asks the agent itself, since the instance's state does not show it while `security.agent.metrics` is off. */
export function agentAnswers(address: Address): Query<boolean> {
  return {
    id: JSON.stringify(["agent", address.project, address.name]),
    run: (client) =>
      listDirectory(client, refOf(address), "/").then(
        (names) => names !== undefined,
        (error: unknown) => {
          if (!(error instanceof ServerError) || hasCode(error, "forbidden")) throw error;
          return false;
        },
      ),
  };
}

/** Whether a virtual machine that keeps its root disk has an agent now, and so will have one once it has booted again. */
export function hasAgent(instance: Resource): boolean {
  const { graph, live } = instance;
  if (!live || !isVirtualMachine(instance) || isNew(instance) || !isRunning(instance)) return false;
  const { id, run } = agentAnswers(live.address);
  // A client that may not read the guest's files can still restart it.
  return graph.query({ id, run: (...args) => unlessCode(run(...args), "forbidden") }) ?? false;
}

/** A step for an instance, or a resource in one. It waits, once for each virtual machine, until the agent answers. */
export async function awaitAgent(job: Job): Promise<void> {
  const instance = instanceBehind(job.resource);
  if (!instance || !isVirtualMachine(instance) || !runsAfterwards(instance)) return;
  const { address } = job.on(instance);
  const seconds = waitSecondsOf(instance);
  const query = agentAnswers(address);
  job.progress("waiting for the agent");
  if (await job.once(query.id, () => poll(seconds, () => query.run(job.client, job.remotes), Boolean))) return;
  throw new LxdcdkError({
    message: `After ${seconds} s, the ${titleOf(instance)} has no agent running.`,
    mend: "Use an image that has the agent. If it boots slowly, raise waitFor.timeout.",
  });
}
