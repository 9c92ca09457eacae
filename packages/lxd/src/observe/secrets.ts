import { readFile } from "node:fs/promises";
import { inputsOf, LxdcdkError, type SecretToken, type Value } from "@lxdcdk/core/manifest";
import { describeSecret } from "../model/secret.js";

const HIDDEN = "(secret)";
/** Shorter lines of a secret, such as a closing brace, are too common to take out of other text. */
const SHORTEST_LINE = 8;

/** The values of an app's secrets on this machine. */
export class Secrets {
  readonly #values = new Map<string, string>();
  #hidden: readonly string[] = [];

  static async read(values: readonly Value[], env: NodeJS.ProcessEnv): Promise<Secrets> {
    const secrets = new Secrets();
    const tokens = inputsOf(values).filter((input) => input.$token === "secret");
    for (const token of new Map(tokens.map((each) => [describeSecret(each), each])).values()) {
      const value = token.from === "env" ? env[token.name] : await readSecretFile(token.name);
      // CI systems hand an empty variable to a job that may not have the secret.
      if (!value) continue;
      secrets.#values.set(describeSecret(token), value);
      secrets.hide([value, ...value.split(/\r?\n/).filter((line) => line.length >= SHORTEST_LINE)]);
    }
    return secrets;
  }

  readonly lookUp = (token: SecretToken): string | undefined => this.#values.get(describeSecret(token));

  /** Has `redact` take these out too, as they are and as a message, a shell script or YAML would quote them. */
  hide(texts: readonly string[]): void {
    const forms = texts.flatMap(spellingsOf).filter((text) => text.trim());
    this.#hidden = [...new Set([...this.#hidden, ...forms])].sort((one, other) => other.length - one.length);
  }

  redact(text: string): string {
    return this.#hidden.reduce((rest, hidden) => rest.replaceAll(hidden, HIDDEN), text);
  }
}

function spellingsOf(text: string): string[] {
  const inSingleQuotes = ["'\\''", "''"].map((quote) => text.replaceAll("'", quote));
  return [text, JSON.stringify(text).slice(1, -1), ...inSingleQuotes, Buffer.from(text).toString("base64")];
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
