import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { type SandboxOptions, startSandbox } from "@lxdcdk/lxd/sandbox";
import { type Command, Option } from "commander";

interface SandboxFlags extends SandboxOptions {
  readonly joinNetwork?: boolean;
}

export function define(command: Command): void {
  command
    .description("run a command against a throwaway real server; needs Linux and root")
    .usage("[options] -- <command...>")
    .argument("<command...>", "the command and its arguments")
    .addOption(
      new Option("--server <daemon>", "the daemon to run (default: lxd, if installed)").choices(["lxd", "incus"]),
    )
    .option("--bare", "start with no pool, bridge or image")
    .option("--join-network", "run the command in the sandbox's network: it reaches the containers, and nothing else")
    .action(sandbox);
}

async function sandbox(command: string[], { server, bare, joinNetwork }: SandboxFlags): Promise<void> {
  const sandbox = await startSandbox({ server, bare });
  try {
    const prefix = joinNetwork ? ["nsenter", "--net", `--target=${sandbox.pid}`, "--"] : [];
    process.exitCode = await run([...prefix, ...command], { ...process.env, ...sandbox.env });
  } finally {
    await sandbox.stop();
  }
}

/** Returns the command's exit code as a shell would report it. */
async function run([program = "", ...args]: readonly string[], env: NodeJS.ProcessEnv): Promise<number> {
  // Listening comes first: a signal in between would end this process, and leave the command running.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    // A terminal has already sent its Ctrl-C to the command.
    process.on(signal, () => (signal === "SIGINT" && process.stdin.isTTY) || child.kill(signal));
  }
  const child = spawn(program, args, { env, stdio: "inherit" });
  try {
    const [code, signal] = (await once(child, "exit")) as [number, null] | [null, NodeJS.Signals];
    return signal === null ? code : 128 + constants.signals[signal];
  } catch (cause) {
    throw new LxdcdkError(`Cannot run "${program}": ${(cause as Error).message}.`, { cause });
  }
}
