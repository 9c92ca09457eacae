import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { LxdcdkError, type Problem } from "@lxdcdk/core/manifest";
import { Client } from "../client.js";
import { describeServer, readServer, type ServerReply } from "../server.js";
import { Transport, timeoutsFrom } from "../transport.js";
import { enrol, parseTrustToken, type TrustToken } from "./enrol.js";
import { authorityInFolder, identityOf } from "./identity.js";
import { proxyFor, tunnel } from "./proxy.js";
import { originOf, pinPath, type Remote } from "./remote.js";
import { variableFor } from "./settings.js";
import { connectTls, pinsOf, type TlsOptions } from "./tls.js";

/** The timeout is short, since a token also lists addresses that only the server's own networks can reach. */
const CONNECT_SECONDS = 10;

/** Connects to a remote over TLS, and enrols with its token or password if it does not trust this client yet. */
export async function connectHttps(remote: Remote, project: string, env: NodeJS.ProcessEnv): Promise<Client> {
  const timeouts = timeoutsFrom(env);
  const { name, settings, folder } = remote;
  const token = settings.trustToken ? parseTrustToken(name, settings.trustToken) : undefined;
  const password = settings.trustPassword;
  const credential = settings.bearerToken ? undefined : token ? { token } : password ? { password } : undefined;
  const origins = originsOf(remote, token);
  const headers = bearerHeader(remote);
  const tls: TlsOptions = {
    remote: name,
    pins: pinsOf(remote, token),
    ca: folder && authorityInFolder(name, folder),
    identity: await identityOf(remote, credential !== undefined),
    timeoutSeconds: Math.min(CONNECT_SECONDS, timeouts.read),
  };

  const problems: Problem[] = [];
  for (const origin of origins) {
    const transport = httpsTransport(origin, tls, env, headers);
    let server: ServerReply | undefined;
    try {
      server = await readServer(transport);
      if (server.auth !== "trusted" && credential) {
        await enrol(transport, name, server, credential);
        server = await readServer(transport);
        if (server.auth === "trusted") await rememberServer(remote, server);
      }
      if (server.auth !== "trusted") throw untrusted(remote);
      return new Client(transport, name, project, describeServer(server));
    } catch (error) {
      transport.close();
      // The next address is tried only if the server did not answer at this one.
      if (server || origins.length === 1 || !LxdcdkError.is(error)) throw error;
      problems.push(...error.problems);
    }
  }
  throw new LxdcdkError(problems);
}

export function httpsTransport(origin: string, tls: TlsOptions, env: NodeJS.ProcessEnv, headers = {}): Transport {
  const url = new URL(origin);
  const proxy = proxyFor(url, env);
  const connect = async (signal: AbortSignal) =>
    connectTls(url, tls, signal, proxy && (await tunnel(proxy, url, tls.timeoutSeconds, signal)));
  return new Transport({
    address: origin,
    connect,
    headers: { host: url.host, ...headers },
    timeouts: timeoutsFrom(env),
  });
}

/** Pins the server as `remote add` would, so that the token is not needed again. */
async function rememberServer(remote: Remote, { environment }: ServerReply): Promise<void> {
  const path = pinPath(remote);
  if (!path || remote.settings.clientCertificate || !environment?.certificate) return;
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, environment.certificate, { flag: "wx" });
  } catch {
    // The client is enrolled by now, so a read-only folder or an older pin must not fail the connection.
  }
}

function originsOf({ name, settings, configured }: Remote, token: TrustToken | undefined): string[] {
  const { address, port } = settings;
  if (address) return [originOf(name, address, port)];
  // In a client's config.yml, a URL without a port means 443 and not 8443.
  const urls = configured?.addresses.map((url) =>
    originOf(name, url, port ?? (/:\d+\/?$/.test(url) ? undefined : 443)),
  );
  const origins = urls ?? token?.addresses.map((listed) => originOf(name, listed, port)) ?? [];
  if (origins.length > 0) return origins;
  throw new LxdcdkError({ message: `Remote "${name}" has no address.`, mend: `Set ${variableFor(name, "address")}.` });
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
      // From 6.6 on, LXD takes an access token only from a client that keeps its session's cookie.
      mend:
        configured.flavor === "lxd"
          ? `Run \`lxc auth identity create ${name}:tls/NAME --group GROUP\`, and set ${variableFor(name, "trustToken")} to the token.`
          : `Set ${variableFor(name, "bearerToken")} to an access token, or ${variableFor(name, "trustToken")} to the token of \`incus config trust add ${name}:NAME\`.`,
    });
  }
  return new LxdcdkError({
    message: `Remote "${name}" does not trust this client.`,
    mend: `Run \`lxc config trust add\` or \`incus config trust add\` there, and set ${variableFor(name, "trustToken")} to the token.`,
  });
}
