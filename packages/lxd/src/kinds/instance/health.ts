import { setTimeout as sleep } from "node:timers/promises";
import { type HealthCheck, LxdcdkError } from "@lxdcdk/core/manifest";
import { type ExecResult, exec, ServerError } from "../../client/index.js";
import type { Draft } from "../draft.js";
import type { Job } from "../job.js";
import {
  describeMissingAddress,
  type Family,
  type InstanceState,
  leasedAddress,
  nicsOf,
  stateOf,
} from "./addresses.js";
import { isUp, refOf } from "./status.js";

const DEFAULT_TIMEOUT = 60;
const CLOUD_INIT_TIMEOUT = 600;
const READY_EXTENSION = "instance_ready_state";
const GENERATOR_GRACE_MS = 3000;

function timeoutOf(check: HealthCheck | undefined): number {
  return check?.timeout ?? (check?.cloudInit ? CLOUD_INIT_TIMEOUT : DEFAULT_TIMEOUT);
}

export function refuseImpossibleCheck(draft: Draft): void {
  const { scene, declared } = draft;
  if (!declared?.resource.options?.waitFor?.ready || scene.world.server.extensions.has(READY_EXTENSION)) return;
  scene.refuse(draft, {
    field: "waitFor.ready",
    message: `A guest cannot tell this server that it is ready: it lacks the API extension ${READY_EXTENSION}.`,
    mend: "Wait for a command instead.",
  });
}

/** Returns once every condition of the instance's `waitFor` holds. */
export async function awaitHealthy(job: Job): Promise<void> {
  const check = job.draft.declared?.resource.options?.waitFor;
  if (!check) return;
  const seconds = timeoutOf(check);
  const deadline = Date.now() + seconds * 1000;
  job.progress("waiting until it is healthy");
  for (let pause = 100; ; pause = Math.min(pause * 1.5, 1000)) {
    const complaint = await complaintOf(job, check, Math.max(1, (deadline - Date.now()) / 1000));
    if (complaint === undefined) return;
    if (Date.now() >= deadline) throw unhealthy(job, complaint, `After ${seconds} s, the`);
    await sleep(pause);
  }
}

function unhealthy({ draft, address }: Job, complaint: string, opening = "The"): LxdcdkError {
  return new LxdcdkError(`${opening} ${draft.kind.noun(draft.after)} "${address.name}" ${complaint}`);
}

/** The first condition that does not hold yet. Throws where waiting cannot help. */
async function complaintOf(job: Job, check: HealthCheck, secondsLeft: number): Promise<string | undefined> {
  const [live, state] = await Promise.all([job.read(), stateOf(job.address).answer(job.client, job.remotes)]);
  if (!live || !state || !isUp(live)) return "is not running.";
  // The count of processes is unknown until a virtual machine's agent answers.
  if ((check.agent || check.cloudInit || check.command) && state.processes < 0) return "has no agent running.";
  if (check.ready && state.status !== "Ready") return "has not reported that it is ready.";

  for (const family of ["ipv4", "ipv6"] as const) {
    const complaint = addressComplaint(nicsOf(live), family, check[family], state);
    if (complaint) return complaint;
  }
  try {
    return (
      (check.cloudInit && (await cloudInitComplaint(job, secondsLeft))) ||
      (check.command && (await commandComplaint(job, check.command, secondsLeft)))
    );
  } catch (error) {
    // A guest may reboot as a part of setting itself up.
    if (error instanceof ServerError && error.status !== 403) return `cannot run a command: ${error.reason}`;
    throw error;
  }
}

function addressComplaint(
  nics: ReturnType<typeof nicsOf>,
  family: Family,
  wanted: HealthCheck[Family],
  state: InstanceState,
): string | undefined {
  for (const name of wanted === true ? [nics[0]?.name ?? "eth0"] : (wanted ?? [])) {
    const nic = nics.find((candidate) => candidate.name === name);
    if (!nic) return `has no NIC "${name}".`;
    if (!leasedAddress(nic, family, state)) return `${describeMissingAddress(nic, family)}.`;
  }
  return undefined;
}

async function commandComplaint(job: Job, command: readonly string[], seconds: number): Promise<string | undefined> {
  const { exitCode, output, timedOut } = await exec(job.client, refOf(job.address), {
    command,
    timeoutSeconds: seconds,
  });
  if (exitCode === 0 && !timedOut) return undefined;
  return `fails its health check, which ${timedOut ? "does not end" : `exits with ${exitCode}`}.\n${output}`.trimEnd();
}

async function cloudInitComplaint(job: Job, seconds: number): Promise<string | undefined> {
  const run = (...command: string[]): Promise<ExecResult> =>
    exec(job.client, refOf(job.address), { command, timeoutSeconds: seconds });
  const status = (): Promise<ExecResult> => run("cloud-init", "status", "--wait");
  const isDisabled = ({ output }: ExecResult): boolean => output.includes("status: disabled");
  const logTail = async (): Promise<string> =>
    ` The end of its log:\n${(await run("tail", "-n", "20", "/var/log/cloud-init-output.log")).output.trimEnd()}`;

  let result = await status();
  // It also says so early in a boot, until systemd's generator has enabled it.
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
