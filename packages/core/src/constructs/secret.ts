import type { SecretToken } from "../manifest/index.js";
import { LxdcdkError } from "../manifest/index.js";
import { hasToken, tokenString } from "../synth/tokens.js";
import { describeValue } from "../synth/values.js";

/** Values that are read when planning and deploying, and that never enter a manifest or any output. */
export const Secret = {
  /** The value of an environment variable on the deploying machine. */
  fromEnv(name: string): string {
    return secret("env", name);
  },
  /** The content of a file on the deploying machine. A relative path starts where lxdcdk is run. */
  fromFile(path: string): string {
    return secret("file", path);
  },
};

function secret(from: SecretToken["from"], name: string): string {
  if (typeof name !== "string" || name === "" || hasToken(name)) {
    const needed = from === "env" ? "Secret.fromEnv needs the name of a variable" : "Secret.fromFile needs a path";
    throw new LxdcdkError(`${needed}, but got ${describeValue(name)}.`);
  }
  return tokenString({ $token: "secret", from, name });
}
