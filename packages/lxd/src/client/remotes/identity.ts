import { KeyObject, webcrypto } from "node:crypto";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { createSecureContext } from "node:tls";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { errorCode } from "../errors.js";
import type { Remote } from "./remote.js";
import { readPem, readTextIfPresent } from "./text-file.js";

/** A client's certificate and key, as PEM text. */
export interface Identity {
  readonly cert: string;
  readonly key: string;
}

/** The name under which a server lists a client that lxdcdk enrolled. */
export const clientName = (): string => `lxdcdk@${hostname()}`;

const TEN_YEARS_MS = 10 * 365 * 86_400_000;
const CLOCK_SKEW_MS = 3_600_000;

/** The client certificate for a remote: from its settings, else from its folder, else a new one if it can enrol. */
export async function identityOf({ name, settings, folder }: Remote, canEnrol: boolean): Promise<Identity | undefined> {
  const { bearerToken, clientCertificate, clientKey } = settings;
  if (bearerToken) return undefined;
  if (clientCertificate && clientKey) return load(name, clientCertificate, clientKey);
  if (clientCertificate || clientKey) {
    throw new LxdcdkError(`Remote "${name}" needs both a client certificate and its key, but has only one of them.`);
  }
  if (folder) return identityInFolder(name, folder) ?? (canEnrol ? createIdentity(name, folder) : undefined);
  if (!canEnrol) return undefined;
  throw new LxdcdkError({
    message: `There is no folder in which to keep a client certificate for remote "${name}".`,
    mend: "Set HOME, LXD_CONF or INCUS_CONF.",
  });
}

function identityInFolder(remote: string, folder: string): Identity | undefined {
  const stem = stemOf(remote, folder);
  return existsSync(`${stem}.crt`) ? load(remote, `${stem}.crt`, `${stem}.key`) : undefined;
}

/** The certificate of a private PKI's authority, which is kept beside the client's own. */
export function authorityInFolder(remote: string, folder: string): string | undefined {
  return readTextIfPresent(`${stemOf(remote, folder)}.ca`);
}

/** Incus can keep a certificate for one remote alone. */
function stemOf(remote: string, folder: string): string {
  const own = join(folder, "clientcerts", remote);
  return existsSync(`${own}.crt`) ? own : join(folder, "client");
}

/** Makes `client.crt` and `client.key` as the clients would. Nothing is ever overwritten. */
async function createIdentity(remote: string, folder: string): Promise<Identity> {
  const created = await generateIdentity();
  // A connection to another remote may have made the files meanwhile.
  const existing = identityInFolder(remote, folder);
  if (existing) return existing;
  try {
    mkdirSync(folder, { recursive: true, mode: 0o750 });
    writeFileSync(join(folder, "client.key"), created.key, { mode: 0o600, flag: "wx" });
    writeFileSync(join(folder, "client.crt"), created.cert, { mode: 0o644, flag: "wx" });
    return created;
  } catch (error) {
    const reason = errorCode(error) === "EEXIST" ? "it has a client.key but no client.crt" : errorCode(error);
    throw new LxdcdkError(`No client certificate can be made in ${folder} (${reason}).`, { cause: error });
  }
}

async function generateIdentity(): Promise<Identity> {
  const x509 = await import("@peculiar/x509");
  const algorithm = { name: "ECDSA", namedCurve: "P-384", hash: "SHA-384" };
  const keys = await webcrypto.subtle.generateKey(algorithm, true, ["sign", "verify"]);
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: [{ CN: [clientName()] }],
    notBefore: new Date(Date.now() - CLOCK_SKEW_MS),
    notAfter: new Date(Date.now() + TEN_YEARS_MS),
    signingAlgorithm: algorithm,
    keys,
    extensions: [
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.clientAuth]),
    ],
  });
  return {
    cert: `${certificate.toString("pem")}\n`,
    key: KeyObject.from(keys.privateKey).export({ type: "sec1", format: "pem" }).toString(),
  };
}

function load(remote: string, certificate: string, key: string): Identity {
  const identity = { cert: readPem(certificate), key: readPem(key) };
  if (/ENCRYPTED|BEGIN OPENSSH/.test(identity.key)) {
    throw new LxdcdkError({
      message: `The client key for remote "${remote}" is protected by a password.`,
      mend: "Give lxdcdk a certificate and key of its own.",
    });
  }
  try {
    createSecureContext(identity);
    return identity;
  } catch (error) {
    const message = `The client certificate and key for remote "${remote}" are not a matching pair in PEM form.`;
    throw new LxdcdkError(message, { cause: error });
  }
}
