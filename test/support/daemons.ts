import { type Sandbox, type SandboxOptions, startSandboxWith } from "../../packages/lxd/src/sandbox/sandbox.js";
import { incus7 } from "../rigs/incus-7.js";

/** Whether "incus" stands for Incus 7. With `LXDCDK_TEST_INCUS=installed` it is Debian's own, which is 6.0. */
export const IS_INCUS_7 = process.env.LXDCDK_TEST_INCUS !== "installed";

/** Starts a sandbox with the release of its daemon that this run tests. */
export async function startDaemon(options: SandboxOptions): Promise<Sandbox> {
  return startSandboxWith(options.server === "incus" && IS_INCUS_7 ? await incus7() : {}, options);
}
