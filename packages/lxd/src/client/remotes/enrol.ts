import { LxdcdkError } from "@lxdcdk/core/manifest";
import { apiPath, exchange, jsonRequest } from "../api.js";
import { hasCode, ServerError } from "../errors.js";
import type { ServerReply } from "../server.js";
import type { Request, Transport } from "../transport.js";
import { clientName } from "./identity.js";
import type { TrustToken } from "./trust-token.js";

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
