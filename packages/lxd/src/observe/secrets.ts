import { readFile } from "node:fs/promises";
import { inputsOf, LxdcdkError, type SecretToken, type Value } from "@lxdcdk/core/manifest";
import { describeSecret } from "../model/secret.js";

/** The values of an app's secrets on this machine, by `describeSecret`. A missing or empty one has no entry. */
export async function readSecrets(
  { needed, others }: Record<"needed" | "others", readonly Value[]>,
  env: NodeJS.ProcessEnv,
): Promise<Map<string, string>> {
  const values = new Map<string, string>();
  const required = tokensIn(needed);
  for (const [name, token] of new Map([...tokensIn(others), ...required])) {
    const reading = token.from === "env" ? Promise.resolve(env[token.name]) : readSecretFile(token.name);
    // The others are read only so that they can be hidden, and this run may not be allowed to read them.
    const value = await (required.has(name) ? reading : reading.catch(() => undefined));
    // CI systems hand an empty variable to a job that may not have the secret.
    if (value) values.set(name, value);
  }
  return values;
}

function tokensIn(values: readonly Value[]): Map<string, SecretToken> {
  const tokens = inputsOf(values).filter((input) => input.$token === "secret");
  return new Map(tokens.map((token) => [describeSecret(token), token]));
}

/** The line break that an editor puts after a password is no part of it. Text of several lines stays as it is. */
async function readSecretFile(path: string): Promise<string | undefined> {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(await readFile(path));
    return /^([^\r\n]*)(\r?\n)*$/.exec(text)?.[1] ?? text;
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    const reason = cause instanceof TypeError ? "it is not UTF-8 text" : (cause as Error).message;
    throw new LxdcdkError(`Cannot read the secret in ${path}: ${reason}.`, { cause });
  }
}
