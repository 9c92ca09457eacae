import { X509Certificate } from "node:crypto";
import type { TLSSocket } from "node:tls";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import type { buildConnector as Undici } from "undici";
import buildConnector from "undici/lib/core/connect.js";
import type { Identity } from "./identity.js";
import { variableFor } from "./settings.js";

/** A fingerprint that the server's certificate must have. */
export interface Pin {
  readonly fingerprint: string;
  /** Who says so, such as "the trust token". */
  readonly source: string;
}

export interface TlsOptions {
  readonly remote: string;
  /** All must hold. With none, a known authority must vouch for the server. */
  readonly pins: readonly Pin[];
  /** The authority of a private PKI, in place of the system's. */
  readonly ca: string | undefined;
  readonly identity: Identity | undefined;
  readonly timeoutSeconds: number;
}

/** Connects, and hands the socket on only if the server is the right one, so that a wrong one is sent nothing. */
export function verifyingConnector(options: TlsOptions): Undici.connector {
  const connect = buildConnector({
    ...options.identity,
    ca: options.ca,
    // Servers sign their own certificates, for names that they are rarely reached by; `distrust` decides instead.
    rejectUnauthorized: false,
    // A resumed session shows no certificate.
    maxCachedSessions: 0,
    timeout: Math.ceil(options.timeoutSeconds * 1000),
  });
  return (target, callback) =>
    connect(target, (error, socket) => {
      if (error) return callback(error, null);
      const refusal = distrust(socket as TLSSocket, target.host ?? target.hostname, options);
      if (!refusal) return callback(null, socket);
      socket.destroy();
      callback(refusal, null);
    });
}

export function pinFromFingerprint(remote: string, text: string): Pin {
  const fingerprint = normalize(text);
  if (/^[0-9a-f]{64}$/.test(fingerprint)) return { fingerprint, source: "its server fingerprint" };
  throw new LxdcdkError({
    message: `The server fingerprint of remote "${remote}" is not 64 hexadecimal digits.`,
    mend: "Use the whole certificate_fingerprint that `lxc info` or `incus info` shows on the server.",
  });
}

export function pinFromCertificate(remote: string, pem: string, source: string): Pin {
  try {
    return { fingerprint: normalize(new X509Certificate(pem).fingerprint256), source };
  } catch (error) {
    throw new LxdcdkError(`For remote "${remote}", ${source} is not a certificate in PEM form.`, { cause: error });
  }
}

function distrust(socket: TLSSocket, host: string, { remote, pins }: TlsOptions): LxdcdkError | undefined {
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
    message: `Nothing vouches for the server at ${host} (${socket.authorizationError}). Its fingerprint is ${shown}.`,
    mend: `If \`lxc info\` or \`incus info\` on that server shows the same, set ${variableFor(remote, "serverFingerprint")} to it.`,
  });
}

function normalize(fingerprint: string): string {
  return fingerprint.replace(/[:\s]/g, "").toLowerCase();
}
