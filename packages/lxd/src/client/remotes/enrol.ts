import { LxdcdkError } from "@lxdcdk/core/manifest";
import * as z from "zod/mini";
import { apiPath, exchange, jsonRequest } from "../api.js";
import { hasCode, ServerError } from "../errors.js";
import type { ServerReply } from "../server.js";
import type { Request, Transport } from "../transport.js";
import { clientName } from "./identity.js";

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

/** What makes a server trust a new client. */
export type Credential = { readonly token: TrustToken } | { readonly password: string };

/** Asks a server to trust the certificate that this connection shows. */
export async function enrol(
  transport: Transport,
  remote: string,
  server: ServerReply,
  credential: Credential,
): Promise<void> {
  try {
    await exchange(transport, enrolmentRequest(server, credential));
  } catch (error) {
    if (!(error instanceof ServerError)) throw error;
    if ("password" in credential) {
      throw new LxdcdkError({
        message: `Remote "${remote}" refused the trust password: ${error.reason}.`,
        mend: "Check it, or use a trust token: Incus and LXD 6 have no trust password.",
      });
    }
    throw new LxdcdkError({
      message: hasCode(error, "forbidden", "not-found", "no-endpoint", "expired-or-unknown")
        ? `The trust token for remote "${remote}" is spent, expired or revoked (the server said: ${error.reason}).`
        : `Remote "${remote}" refused the trust token: ${error.reason}.`,
      mend: "A token works once. Use the client certificate that it enrolled, or issue a new token.",
    });
  }
}

export function enrolmentRequest({ api_extensions }: ServerReply, credential: Credential): Request {
  const post = (segments: string[], body: object): Request => jsonRequest("POST", apiPath(segments), body);
  if ("password" in credential) {
    return post(["certificates"], { type: "client", name: clientName(), password: credential.password });
  }
  const { text, forIdentity } = credential.token;
  if (forIdentity) return post(["auth", "identities", "tls"], { trust_token: text });
  // Without the extension this is Incus, which reads only `trust_token`, or an old LXD, which reads only `password`.
  const password = api_extensions.includes("explicit_trust_token") ? undefined : text;
  return post(["certificates"], { type: "client", trust_token: text, password });
}
