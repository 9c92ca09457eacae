// Vitest's global setup for the emulated host. It runs in the main process, so it cannot import vitest's test functions.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Sandbox } from "@lxdcdk/lxd/sandbox";
import type { TestProject } from "vitest/node";
import { startHost } from "../rigs/host/index.js";

/** What another process needs in order to use the host. */
export type HostHandle = Pick<Sandbox, "server" | "socket" | "dir" | "imageFile" | "pid" | "env">;

declare module "vitest" {
  interface ProvidedContext {
    host: HostHandle;
  }
}

export async function setup(project: TestProject): Promise<() => Promise<void>> {
  const { server, socket, dir, imageFile, pid, env, stop } = await startHost();
  project.provide("host", { server, socket, dir, imageFile, pid, env });
  return async () => {
    const output = ["console.log", "daemon.log"].map((file) => readFileSync(join(dir, file), "utf8").slice(-3000));
    await stop();
    if (output[0]?.includes("The emulator ended"))
      throw new Error(`The emulated host crashed, which failed the tests after that.\n${output.join("\n")}`);
  };
}
