import type { SecretToken } from "@lxdcdk/core/manifest";

/** Gives `undefined` for a secret that this machine does not have. */
export type SecretLookUp = (token: SecretToken) => string | undefined;

export function describeSecret({ from, name }: SecretToken): string {
  return from === "env" ? `the environment variable ${name}` : `the file ${name}`;
}
