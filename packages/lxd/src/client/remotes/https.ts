import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { LxdcdkError, type Problem } from "@lxdcdk/core/manifest";
import { Client } from "../client.js";
import { describeServer, type Greeting, greet } from "../server.js";
import type { Timeouts } from "../timeouts.js";
import { Transport } from "../transport.js";
import { originOf } from "./address.js";
import { enrol, type Invitation } from "./enrol.js";
import {
  authorityInFolder,
  createIdentity,
  type Identity,
  identityFromSettings,
  identityInFolder,
} from "./identity.js";
import { pinPath, type Remote, serverCertificateOf } from "./remote.js";
import { variableFor } from "./settings.js";
import { type Pin, pinFromCertificate, pinFromFingerprint, verifyingConnector } from "./tls.js";
import type { TrustToken } from "./trust-token.js";

/** Short, since a token lists addresses that only the server's own networks can reach. */
const CONNECT_SECONDS = 10;

/** Connects to a remote over TLS, and enrols with its token or password if it does not trust us yet. */
export async function connectHttps(remote: Remote, project: string, timeouts: Timeouts): Promise<Client> {
  const { name, settings, folder } = remote;
  const token = settings.trustToken
    ? (await import("./trust-token.js")).parseTrustToken(name, settings.trustToken)
    : undefined;
  const password = settings.trustPassword;
  const invitation = settings.bearerToken ? undefined : token ? { token } : password ? { password } : undefined;
  const origins = originsOf(remote, token);
  const headers = bearerHeader(remote);
  const connect = verifyingConnector({
    remote: name,
    pins: pinsOf(remote, token),
    ca: folder && authorityInFolder(name, folder),
    identity: await identityOf(remote, invitation),
    timeoutSeconds: Math.min(CONNECT_SECONDS, timeouts.read),
  });

  const problems: Problem[] = [];
  for (const origin of origins) {
    const transport = new Transport({ place: origin, origin, connect, headers, timeouts });
    let greeting: Greeting | undefined;
    try {
      greeting = await greet(transport);
      return new Client(
        transport,
        name,
        project,
        describeServer(await gainTrust(transport, remote, greeting, invitation)),
      );
    } catch (error) {
      await transport.close();
      if (greeting || origins.length === 1 || !LxdcdkError.is(error)) throw error;
      problems.push(...error.problems);
    }
  }
  throw new LxdcdkError(problems);
}

async function gainTrust(
  transport: Transport,
  remote: Remote,
  greeting: Greeting,
  invitation: Invitation | undefined,
): Promise<Greeting> {
  if (greeting.auth === "trusted") return greeting;
  if (!invitation) throw untrusted(remote);
  await enrol(transport, remote.name, greeting, invitation);
  const trusted = await greet(transport);
  if (trusted.auth !== "trusted") throw untrusted(remote);
  await rememberServer(remote, trusted);
  return trusted;
}

/** Pins the server as `remote add` would, so that the token is not needed again. */
async function rememberServer(remote: Remote, { environment }: Greeting): Promise<void> {
  const path = pinPath(remote);
  if (!path || remote.settings.clientCertificate || !environment?.certificate) return;
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, environment.certificate, { flag: "wx" });
  } catch {
    // The token is spent by now, and a read-only folder or an older pin is no reason to waste it.
  }
}

function originsOf({ name, settings, configured }: Remote, token: TrustToken | undefined): string[] {
  const { address, port } = settings;
  if (address) return [originOf(name, address, port)];
  // The clients read a URL of theirs that has no port as any URL is read.
  const urls = configured?.addresses.map((url) =>
    originOf(name, url, port ?? (/:\d+\/?$/.test(url) ? undefined : 443)),
  );
  const origins = urls ?? token?.addresses.map((listed) => originOf(name, listed, port)) ?? [];
  if (origins.length > 0) return origins;
  throw new LxdcdkError({ message: `Remote "${name}" has no address.`, mend: `Set ${variableFor(name, "address")}.` });
}

function pinsOf(remote: Remote, token: TrustToken | undefined): Pin[] {
  const { name, settings } = remote;
  const pins: Pin[] = [];
  if (token) pins.push({ fingerprint: token.fingerprint, source: "its trust token" });
  if (settings.serverFingerprint) pins.push(pinFromFingerprint(name, settings.serverFingerprint));
  // What the user states now replaces what the client's folder remembers.
  const certificate = pins.length === 0 || settings.serverCertificate ? serverCertificateOf(remote) : undefined;
  if (certificate) pins.push(pinFromCertificate(name, certificate.pem, certificate.source));
  return pins;
}

async function identityOf(remote: Remote, invitation: Invitation | undefined): Promise<Identity | undefined> {
  const { name, settings, folder } = remote;
  if (settings.bearerToken) return undefined;
  const identity = identityFromSettings(name, settings) ?? (folder ? identityInFolder(name, folder) : undefined);
  if (identity || !invitation) return identity;
  if (folder) return createIdentity(name, folder);
  throw new LxdcdkError({
    message: `There is no folder in which to keep a client certificate for remote "${name}".`,
    mend: "Set HOME, LXD_CONF or INCUS_CONF.",
  });
}

function bearerHeader({ name, settings }: Remote): Record<string, string> {
  const token = settings.bearerToken?.trim();
  if (token === undefined) return {};
  if (/^[!-~]+$/.test(token)) return { authorization: `Bearer ${token}` };
  throw new LxdcdkError(`The bearer token for remote "${name}" holds spaces or other characters that no token has.`);
}

function untrusted({ name, settings, configured }: Remote): LxdcdkError {
  if (settings.bearerToken) {
    return new LxdcdkError({
      message: `Remote "${name}" does not accept the bearer token.`,
      mend: "Check that it was issued for this server and has not expired.",
    });
  }
  if (configured?.authType === "oidc") {
    return new LxdcdkError({
      message: `Remote "${name}" signs in through a browser, which lxdcdk cannot do.`,
      mend: `Set ${variableFor(name, "bearerToken")} to an access token, or ${variableFor(name, "trustToken")}.`,
    });
  }
  return new LxdcdkError({
    message: `Remote "${name}" does not trust this client.`,
    mend: `Run \`lxc config trust add\` or \`incus config trust add\` there, and set ${variableFor(name, "trustToken")} to the token.`,
  });
}
