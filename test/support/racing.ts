import { GuestCommand, GuestFile } from "@lxdcdk/core";
import type { ApplyResult, Deployment } from "@lxdcdk/lxd";
import type { Define, Deployer } from "./deployer.js";
import { inside } from "./guest.js";

/** A file, and a command that logs when it begins and ends loading it. */
export const loading = (version: string, seconds = 0.05): Define =>
  inside((web) => {
    const conf = new GuestFile(web, "conf", { path: "/conf", content: version });
    const script = `echo begin $(cat /conf) >>/log; sleep ${seconds}; echo end $(cat /conf) >>/log`;
    new GuestCommand(web, "load", { command: ["sh", "-c", script], triggers: [conf] });
  });

/** Plans all, and only then applies all at once. Each accepts a plan that is made again, as `deploy --yes` does. */
export async function race(
  runs: readonly (readonly [Deployer, Define])[],
  onStart?: (index: number) => void,
): Promise<ApplyResult[]> {
  let [waiting, open] = [runs.length, () => {}];
  const allPlanned = new Promise<void>((resolve) => {
    open = resolve;
  });
  const apply = (index: number) => async (deployment: Deployment) => {
    if (--waiting === 0) open();
    await allPlanned;
    return deployment.apply({ lockTimeout: 200, onReplan: () => ({}), onEvent: () => onStart?.(index) });
  };
  return Promise.all(runs.map(([deployer, define], index) => deployer.withDeployment(define, {}, apply(index))));
}
