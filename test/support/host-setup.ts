// Vitest's global setup for the emulated host. It runs in the main process, so it cannot import vitest's test functions.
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
  return stop;
}
