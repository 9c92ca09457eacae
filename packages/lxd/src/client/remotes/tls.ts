import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { isIP, type Socket } from "node:net";
import { connect, type TLSSocket } from "node:tls";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { onSilence } from "../transport.js";
import type { TrustToken } from "./enrol.js";
import type { Identity } from "./identity.js";
import { type Remote, serverCertificateOf } from "./remote.js";
import { variableFor } from "./settings.js";

/** A fingerprint that the server's certificate must have. */
export interface Pin {
  readonly fingerprint: string;
  /** Where the fingerprint comes from, such as "its trust token". */
  readonly source: string;
}

export interface TlsOptions {
  readonly remote: string;
  /** The certificate must match all of them. With none, a known authority must have signed it. */
  readonly pins: readonly Pin[];
  /** The authority of a private PKI, in place of the system's. */
  readonly ca: string | undefined;
  readonly identity: Identity | undefined;
  readonly timeoutSeconds: number;
}

/** Connects, and returns the socket only if the server is the right one, so that a wrong one is sent nothing. */
export async function connectTls(
  origin: URL,
  options: TlsOptions,
  signal: AbortSignal,
  through?: Socket,
): Promise<TLSSocket> {
  const host = origin.hostname.replace(/^\[|\]$/g, "");
  const target = { host, port: Number(origin.port || 443), servername: isIP(host) ? undefined : host, signal };
  // Servers sign their own certificates, for names that they are rarely reached by, so `refusalOf` checks them instead.
  const socket = connect({
    ...target,
    socket: through,
    ...options.identity,
    ca: options.ca,
    rejectUnauthorized: false,
  });
  const timedOut = () => Object.assign(new Error("timed out"), { code: "ETIMEDOUT", syscall: "connect" });
  await once(socket, "secureConnect").finally(
    onSilence(socket, options.timeoutSeconds, () => socket.destroy(timedOut())),
  );
  const refusal = refusalOf(socket, origin.host, options);
  if (!refusal) return socket.setNoDelay().setKeepAlive(true, 60_000);
  socket.destroy();
  throw refusal;
}

/** The fingerprints that a remote's trust token, settings and client folder give for its server. */
export function pinsOf(remote: Remote, token: TrustToken | undefined): Pin[] {
  const { name, settings } = remote;
  const pins: Pin[] = token ? [{ fingerprint: token.fingerprint, source: "its trust token" }] : [];
  if (settings.serverFingerprint) {
    const fingerprint = normalize(settings.serverFingerprint);
    if (!/^[0-9a-f]{64}$/.test(fingerprint)) {
      throw new LxdcdkError({
        message: `The server fingerprint of remote "${name}" is not 64 hexadecimal digits.`,
        mend: "Use the whole certificate_fingerprint that `lxc info` or `incus info` shows on the server.",
      });
    }
    pins.push({ fingerprint, source: "its server fingerprint" });
  }
  // The certificate in the client's folder is used only if nothing else pins the server.
  const certificate = pins.length === 0 || settings.serverCertificate ? serverCertificateOf(remote) : undefined;
  if (!certificate) return pins;
  const { pem, source } = certificate;
  try {
    return [...pins, { fingerprint: normalize(new X509Certificate(pem).fingerprint256), source }];
  } catch (error) {
    throw new LxdcdkError(`For remote "${name}", ${source} is not a certificate in PEM form.`, { cause: error });
  }
}

function refusalOf(socket: TLSSocket, host: string, { remote, pins }: TlsOptions): LxdcdkError | undefined {
  const shown = normalize(socket.getPeerCertificate().fingerprint256 ?? "");
  const broken = pins.find((pin) => pin.fingerprint !== shown);
  if (broken) {
    return new LxdcdkError({
      message:
        `The server at ${host} is not the one expected for remote "${remote}": its fingerprint is ${shown}, ` +
        `but ${broken.source} says ${broken.fingerprint}. Nothing was sent to it.`,
      mend: "Check the address, and whether the server's certificate was replaced.",
    });
  }
  if (pins.length > 0 || socket.authorized) return undefined;
  return new LxdcdkError({
    message: `The certificate of the server at ${host} is not trusted (${socket.authorizationError}). Its fingerprint is ${shown}.`,
    mend: `If \`lxc info\` or \`incus info\` on that server shows the same, set ${variableFor(remote, "serverFingerprint")} to it.`,
  });
}

function normalize(fingerprint: string): string {
  return fingerprint.replace(/[:\s]/g, "").toLowerCase();
}
