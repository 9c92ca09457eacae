import { LxdcdkError } from "@lxdcdk/core/manifest";
import * as z from "zod/mini";

/** What `config trust add` hands out. Its secret stays inside `text`. */
export interface TrustToken {
  readonly text: string;
  /** The fingerprint of the server that issued the token. */
  readonly fingerprint: string;
  readonly addresses: readonly string[];
  /** Whether it comes from LXD's `auth identity create`, and is redeemed there. */
  readonly forIdentity: boolean;
}

const payload = z.object({
  client_name: z.string(),
  secret: z.string().check(z.minLength(1)),
  fingerprint: z.string().check(z.regex(/^[0-9a-f]{64}$/)),
  addresses: z.nullish(z.array(z.string())),
  type: z.optional(z.string()),
});

export function parseTrustToken(remote: string, pasted: string): TrustToken {
  // A token is long, so a terminal or a mail may have wrapped it.
  const bytes = Buffer.from(pasted.replace(/\s/g, ""), "base64");
  try {
    const { fingerprint, addresses, type } = payload.parse(JSON.parse(bytes.toString()));
    return { text: bytes.toString("base64"), fingerprint, addresses: addresses ?? [], forIdentity: Boolean(type) };
  } catch {
    // The cause is dropped, since it quotes the token.
    throw new LxdcdkError({
      message: `The trust token for remote "${remote}" is damaged, or is not a trust token.`,
      mend: "Copy all of what `lxc config trust add` or `incus config trust add` printed on its last line.",
    });
  }
}
