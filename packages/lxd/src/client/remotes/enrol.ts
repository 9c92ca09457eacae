import { LxdcdkError } from "@lxdcdk/core/manifest";
import { apiPath } from "../path.js";
import { exchange, refusal } from "../reply.js";
import type { Greeting } from "../server.js";
import type { Request, Transport } from "../transport.js";
import { clientName } from "./identity.js";
import type { TrustToken } from "./trust-token.js";

export type Invitation = { readonly token: TrustToken } | { readonly password: string };

/** Asks a server to trust the certificate that this connection shows. */
export async function enrol(
  transport: Transport,
  remote: string,
  greeting: Greeting,
  invitation: Invitation,
): Promise<void> {
  const reply = await exchange(transport, enrolmentRequest(greeting, invitation));
  if (reply.envelope.type !== "error") return;
  const { status, reason } = refusal(reply);
  if ("password" in invitation) {
    throw new LxdcdkError({
      message: `Remote "${remote}" refused the trust password: ${reason}.`,
      mend: "Check it, or use a trust token: Incus and LXD 6 have no trust password.",
    });
  }
  const spent = status === 403 || status === 404 || /expired|no (matching|pending)|not found/i.test(reason);
  throw new LxdcdkError({
    message: spent
      ? `The trust token for remote "${remote}" is spent, expired or revoked (the server said: ${reason}).`
      : `Remote "${remote}" refused the trust token: ${reason}.`,
    mend: "A token works once. Use the client certificate that it enrolled, or issue a new token.",
  });
}

export function enrolmentRequest({ api_extensions }: Greeting, invitation: Invitation): Request {
  if ("password" in invitation) {
    return post(["certificates"], { type: "client", name: clientName(), password: invitation.password });
  }
  const { text, forIdentity } = invitation.token;
  if (forIdentity) return post(["auth", "identities", "tls"], { trust_token: text });
  // Without the extension this is Incus, which reads only `trust_token`, or an old LXD, which reads only `password`.
  const password = api_extensions.includes("explicit_trust_token") ? undefined : text;
  return post(["certificates"], { type: "client", trust_token: text, password });
}

function post(segments: readonly string[], body: object): Request {
  const headers = { "content-type": "application/json" };
  return { method: "POST", path: apiPath(segments), headers, body: JSON.stringify(body) };
}
