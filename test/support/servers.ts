import type { Sandbox, SandboxOptions, SandboxServer } from "@lxdcdk/lxd/sandbox";
import { beforeAll, describe, it } from "vitest";
import { whyNoSandbox } from "../../packages/lxd/src/sandbox/host.js";
import { IS_INCUS_7, startDaemon } from "./daemons.js";
import { api, importImage, sh } from "./requests.js";
import { keepIfUnchanged, takeSandbox } from "./spares.js";

/** A real daemon, and short ways to look at it and change it behind lxdcdk's back. */
export interface TestServer {
  readonly flavor: SandboxServer;
  /** In `describeServers`, it exists once the block's `beforeAll` has run. */
  readonly sandbox: Sandbox;
  /** Sends a raw request and returns its metadata; for a task, the finished operation. Rejects with a `status`. */
  api(method: string, path: string, body?: unknown): Promise<any>;
  /** Uploads an image that is one file, and returns its fingerprint. */
  importImage(file: string, ...aliases: string[]): Promise<string>;
  /** Runs `lxc` or `incus`. */
  cli(...args: string[]): Promise<string>;
  /** Runs a shell script in an instance, and returns its output without the last line break. */
  sh(instance: string, script: string, project?: string): Promise<string>;
}

const FLAVORS: readonly SandboxServer[] = ["lxd", "incus"];

/** `scripts/test.sh` sets or clears this, so that no block is left out by accident. */
const ONLY = process.env.LXDCDK_TEST_SERVER;

type DefineOnServer = (server: TestServer) => void;
type DefineForFlavor = (flavor: SandboxServer) => void;

/** Runs a block of tests for LXD and again for Incus, each with one sandbox. */
export function describeServers(title: string, define: DefineOnServer): void {
  describeFlavors(title, withSandbox(define));
}

/** For slow tests of what lies above the engine, and is the same with either daemon. */
export function describeOneServer(usual: SandboxServer, title: string, define: DefineOnServer): void {
  describeEach(title, withSandbox(define), false, [usual]);
}

/** For a block that takes minutes, and so runs only if `LXDCDK_TEST_ALL` is set. */
export function describeSlow(usual: SandboxServer, title: string, define: DefineOnServer): void {
  if (process.env.LXDCDK_TEST_ALL) describeOneServer(usual, title, define);
  else it.skip(title);
}

/** For what only Incus has. */
export function describeIncus(title: string, define: DefineOnServer): void {
  if (ONLY === "lxd") it.skip(title);
  else describeEach(title, withSandbox(define), false, ["incus"]);
}

/** For what Incus 6.0 lacks too. */
export function describeIncus7(title: string, define: DefineOnServer): void {
  if (IS_INCUS_7) describeIncus(title, define);
  else it.skip(title);
}

/** Like `describeServers`, for tests that start their own sandboxes. */
export function describeFlavors(title: string, define: DefineForFlavor): void {
  describeEach(title, define, false);
}

/** The same, with both daemons' blocks running at once. Their tests cannot use `onTestFinished` or `expect.poll`. */
export const sideBySide = {
  describeServers: (title: string, define: DefineOnServer) => describeEach(title, withSandbox(define), true),
  describeFlavors: (title: string, define: DefineForFlavor) => describeEach(title, define, true),
};

/** For blocks whose tests remove what they make, so that a later block can have the daemon. */
export const cleaningUp = {
  describeServers: (title: string, define: DefineOnServer) =>
    describeFlavors(title, withSandbox(define, { cleansUp: true })),
  describeOneServer: (usual: SandboxServer, title: string, define: DefineOnServer) =>
    describeEach(title, withSandbox(define, { cleansUp: true }), false, [usual]),
};

/** For tests that take long, or are the same for either daemon. They run on `usual`, and on both if `LXDCDK_TEST_ALL` is set. */
export function usually(usual: SandboxServer) {
  const flavors = process.env.LXDCDK_TEST_ALL ? FLAVORS : [usual];
  return {
    describeServers: (title: string, define: DefineOnServer) =>
      describeEach(title, withSandbox(define), false, flavors),
    describeFlavors: (title: string, define: DefineForFlavor) => describeEach(title, define, false, flavors),
  };
}

function withSandbox(define: DefineOnServer, { cleansUp = false } = {}): DefineForFlavor {
  return (flavor) => {
    let sandbox: Sandbox | undefined;
    beforeAll(async () => {
      sandbox = await takeSandbox(flavor);
      const taken = sandbox;
      return cleansUp ? await keepIfUnchanged(taken) : () => taken.stop();
    });
    const started = () => {
      if (!sandbox) throw new Error("The sandbox has not started yet: use it in a test or a hook.");
      return sandbox;
    };
    define(serverOf(flavor, started));
  };
}

function describeEach(title: string, define: DefineForFlavor, concurrent: boolean, usual = FLAVORS): void {
  const inCi = Boolean(process.env.CI);
  const flavors = ONLY ? FLAVORS.filter((flavor) => flavor === ONLY) : usual;
  if (flavors.length === 0) throw new Error(`LXDCDK_TEST_SERVER is "${ONLY}", but must be "lxd" or "incus".`);
  for (const flavor of flavors) {
    describe(`${title} (${flavor})`, { concurrent }, () => {
      const obstacle = whyNoSandbox(flavor);
      if (!obstacle && concurrent) return void describe("in order", { sequential: true }, () => define(flavor));
      if (!obstacle) return define(flavor);
      it("needs a daemon", (context) => {
        const reason = `${obstacle.message} ${obstacle.mend ?? ""}`;
        if (inCi) throw new Error(reason);
        console.warn(reason);
        context.skip(reason);
      });
    });
  }
}

/** Starts a further server, which the caller stops with `server.sandbox.stop()`. */
export async function startServer(options: SandboxOptions): Promise<TestServer> {
  const sandbox = await startDaemon(options);
  return serverOf(sandbox.server, () => sandbox);
}

export function serverOf(flavor: SandboxServer, sandbox: () => Sandbox): TestServer {
  return {
    flavor,
    get sandbox() {
      return sandbox();
    },
    api: (method, path, body) => api(sandbox().socket, method, path, body),
    importImage: (file, ...aliases) => importImage(sandbox().socket, file, aliases),
    cli: (...args) => sandbox().client(...args),
    sh: (instance, script, project = "default") => sh(sandbox().socket, instance, script, project),
  };
}
