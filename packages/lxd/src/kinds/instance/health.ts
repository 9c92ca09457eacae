import { setTimeout as sleep } from "node:timers/promises";
import { LxdcdkError, type WaitConditions } from "@lxdcdk/core/manifest";
import { type ExecResult, exec, poll, ServerError } from "../../client/index.js";
import type { Job } from "../../provider/job.js";
import { type Proposals, refuse } from "../../provider/proposal.js";
import type { Resource } from "../../provider/resource.js";
import {
  describeMissingAddress,
  type Family,
  type InstanceState,
  isSilent,
  leasedAddress,
  type Nic,
  nicsOf,
  stateOf,
} from "./addresses.js";
import { agentAnswers, hasAgent } from "./agent.js";
import { checkFailure, withOnFailure } from "./exec.js";
import { isUp, refOf, waitSecondsOf } from "./state.js";

const READY_EXTENSION = "instance_ready_state";
const GENERATOR_GRACE_MS = 3000;

export function* refuseImpossibleWait({ graph, desired }: Resource): Proposals {
  if (!desired?.manifest.options?.waitFor?.ready || graph.server.extensions.has(READY_EXTENSION)) return;
  yield refuse({
    field: "waitFor.ready",
    message: `A guest cannot tell this server that it is ready: it lacks the API extension ${READY_EXTENSION}.`,
    mend: "Wait for a command instead.",
  });
}

/** Returns once every condition of the instance's `waitFor` holds, and an agent that it had is back. */
export async function awaitHealthy(job: Job): Promise<void> {
  const { resource } = job;
  const declared = resource.desired?.manifest.options?.waitFor;
  const check = hasAgent(resource) ? { ...declared, agent: true as const } : declared;
  if (check) await withOnFailure(job, refOf(job.address), check.onFailure, awaitConditions(job, check));
}

async function awaitConditions(job: Job, check: WaitConditions): Promise<void> {
  const seconds = waitSecondsOf(job.resource);
  job.progress("waiting until it is healthy");
  const read = (secondsLeft: number) => failureOf(job, check, Math.max(1, secondsLeft));
  const failure = await poll(seconds, read, (each) => each === undefined);
  if (failure !== undefined) throw unhealthy(job, failure, `After ${seconds} s, the`);
}

function unhealthy({ resource, address }: Job, failure: string, opening = "The"): LxdcdkError {
  return new LxdcdkError(`${opening} ${resource.kind.noun(resource.after)} "${address.name}" ${failure}`);
}

/** The first condition that does not hold yet. Throws where waiting cannot help. */
async function failureOf(job: Job, check: WaitConditions, secondsLeft: number): Promise<string | undefined> {
  const [live, state] = await Promise.all([job.read(), stateOf(job.address).run(job.client, job.remotes)]);
  if (!live || !state || !isUp(live)) return "is not running.";
  // The count of processes is known in a container, and in a virtual machine whose agent reports it.
  const needsAgent = (check.agent || check.cloudInit || check.command) && state.processes < 0;
  if (needsAgent && !(await agentAnswers(job.address).run(job.client, job.remotes))) return "has no agent running.";
  if (check.ready && state.status !== "Ready") return "has not reported that it is ready.";

  for (const family of ["ipv4", "ipv6"] as const) {
    const failure = addressFailure(nicsOf(live), family, check[family], state);
    if (failure) return failure;
  }
  try {
    return (
      (check.cloudInit && (await cloudInitFailure(job, secondsLeft))) ||
      (check.command && (await commandFailure(job, check.command, secondsLeft)))
    );
  } catch (error) {
    // A guest may reboot as a part of setting itself up.
    if (error instanceof ServerError && error.status !== 403) return `cannot run a command: ${error.reason}`;
    throw error;
  }
}

function addressFailure(
  nics: readonly Nic[],
  family: Family,
  wanted: WaitConditions[Family],
  state: InstanceState,
): string | undefined {
  for (const name of wanted === true ? [nics[0]?.name ?? "eth0"] : (wanted ?? [])) {
    const nic = nics.find((candidate) => candidate.name === name);
    if (!nic) return `has no NIC "${name}".`;
    if (!leasedAddress(nic, family, state) || isSilent(nic, state)) return `${describeMissingAddress(nic, family)}.`;
  }
  return undefined;
}

async function commandFailure(job: Job, command: readonly string[], seconds: number): Promise<string | undefined> {
  const failure = await checkFailure(job.client, refOf(job.address), { command }, seconds);
  return failure && `fails its health check, which ${failure}`;
}

async function cloudInitFailure(job: Job, seconds: number): Promise<string | undefined> {
  const run = (...command: string[]): Promise<ExecResult> =>
    exec(job.client, refOf(job.address), { command, timeoutSeconds: seconds });
  const status = (): Promise<ExecResult> => run("cloud-init", "status", "--wait");
  const isDisabled = ({ output }: ExecResult): boolean => output.includes("status: disabled");
  const logTail = async (): Promise<string> =>
    ` The end of its log:\n${(await run("tail", "-n", "20", "/var/log/cloud-init-output.log")).output.trimEnd()}`;

  let result = await status();
  // cloud-init also reports that it is disabled early in a boot, until systemd's generator has enabled it.
  if (isDisabled(result)) result = await sleep(GENERATOR_GRACE_MS).then(status);
  if (isDisabled(result)) throw unhealthy(job, "has cloud-init, but it is disabled or found no data source.");
  const { exitCode, timedOut } = result;
  if (timedOut) return `is still running cloud-init.${await logTail()}`;
  if (exitCode === 127) throw unhealthy(job, "is to wait for cloud-init, but its image has none.");
  if (exitCode > 128) return "went down while it was running cloud-init.";
  // 2 stands for warnings.
  if (exitCode === 0 || exitCode === 2) return undefined;
  throw unhealthy(job, `failed in cloud-init.${await logTail()}`);
}
