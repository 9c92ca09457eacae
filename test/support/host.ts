import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { Sandbox } from "@lxdcdk/lxd/sandbox";
import { describe, inject } from "vitest";
import { shellWords } from "../../packages/cli/src/render/text.js";
import { execute } from "../../packages/lxd/src/sandbox/execute.js";
import { inside } from "../../packages/lxd/src/sandbox/namespaces.js";
import { serverOf, type TestServer } from "./servers.js";

/** Runs a block of tests on the emulated host, which all such blocks share. `sandbox.run` runs a command on the host. */
export function describeHost(title: string, define: (server: TestServer) => void): void {
  describe(`${title} (emulated host)`, () => define(serverOf("incus", hostSandbox)));
}

function hostSandbox(): Sandbox {
  const handle = inject("host");
  const shared = () => Promise.reject(new Error("Other tests use the host and its daemon too."));
  return {
    ...handle,
    client: (...args) => execute(inside(handle.pid, ["incus", ...args]), { env: handle.env }),
    run: (command) => runOnHost(join(handle.dir, "server/shell.socket"), shellWords(command)),
    ...{ killDaemon: shared, restartDaemon: shared, stop: shared },
  };
}

async function runOnHost(path: string, command: string): Promise<string> {
  const shell = connect(path);
  shell.write(`${command} </dev/null; printf '\\n%s' $?; exit\n`);
  const [, output, code] = /^(.*)\n(\d+)$/s.exec(await text(shell)) ?? [];
  if (code !== "0") throw new Error(`\`${command}\` on the host exited with ${code}. ${output}`);
  return output ?? "";
}
