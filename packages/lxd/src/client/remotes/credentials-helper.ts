import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import * as z from "zod/mini";
import { errorCode } from "../errors.js";

const TIMEOUT_MS = 60_000;

const reply = z.object({ Username: z.string(), Secret: z.string() });

/** Asks one of Docker's credential helpers, and returns the registry's address with the answer in it, as Incus takes it. */
export async function withCredentials(registry: string, helper: string, env: NodeJS.ProcessEnv): Promise<string> {
  const url = new URL(registry);
  try {
    const running = promisify(execFile)(helper, ["get"], { env, timeout: TIMEOUT_MS });
    // A helper that ends without reading is reported by its exit code.
    running.child.stdin?.on("error", () => {}).end(url.host);
    const { Username, Secret } = reply.parse(JSON.parse((await running).stdout));
    return registry.replace("//", () => `//${encodeURIComponent(Username)}:${encodeURIComponent(Secret)}@`);
  } catch (error) {
    // The cause is dropped, since it quotes what the helper printed.
    const code = errorCode(error);
    const how = code === undefined ? "gave no user name and secret" : code === "ENOENT" ? "was not found" : "failed";
    throw new LxdcdkError({
      message: `The credentials helper "${helper}" ${how} for ${url.host}.`,
      mend: `Try it by hand: it takes the argument get, and the registry's host on its standard input.`,
    });
  }
}
