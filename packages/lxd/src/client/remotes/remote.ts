import { isIPv6 } from "node:net";
import { join } from "node:path";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import type { ConfiguredRemote } from "./directory.js";
import type { RemoteSettings } from "./settings.js";
import { readPem, readTextIfPresent } from "./text-file.js";

/** All that is known of one remote. Its settings win over the client's configuration. */
export interface Remote {
  readonly name: string;
  readonly settings: RemoteSettings;
  readonly configured: ConfiguredRemote | undefined;
  /** The folder of its client certificate; absent if there is no home folder. */
  readonly folder: string | undefined;
}

export function protocolOf({ settings, configured }: Remote): string | undefined {
  return settings.protocol ?? configured?.protocol;
}

/** Whether a remote serves images to anyone, and nothing else. */
export function isImageServer(remote: Remote): boolean {
  return remote.configured?.public || ["simplestreams", "oci"].includes(protocolOf(remote) ?? "");
}

/** Where the clients keep a remote's certificate. */
export function pinPath({ name, configured, folder }: Remote): string | undefined {
  const base = configured?.folder ?? folder;
  return base && join(base, "servercerts", `${name}.crt`);
}

export function serverCertificateOf(remote: Remote): { pem: string; source: string } | undefined {
  const { serverCertificate } = remote.settings;
  if (serverCertificate) return { pem: readPem(serverCertificate), source: "its server certificate" };
  const path = pinPath(remote);
  const pem = path && readTextIfPresent(path);
  return path && pem !== undefined ? { pem, source: path } : undefined;
}

const DEFAULT_PORT = 8443;

/** The `https://host:port` of an address as people write it. */
export function originOf(remote: string, address: string, port?: number | string): string {
  const host = address.trim().replace(/^https:\/\/|\/+$/gi, "");
  const text = `https://${isIPv6(host) ? `[${host}]` : host}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // The address is not shown, since it could hold a password.
  if (!url || url.href !== `${url.origin}/`) {
    throw new LxdcdkError({
      message: `The address of remote "${remote}" is not one that lxdcdk can use.`,
      mend: "Give a host, host:port, https://host:port, or unix: and a socket's path.",
    });
  }
  const chosen = Number(port ?? /:(\d+)$/.exec(text)?.[1] ?? DEFAULT_PORT);
  if (!Number.isInteger(chosen) || chosen < 1 || chosen > 65_535) {
    throw new LxdcdkError(`The port of remote "${remote}" must be a number from 1 to 65535.`);
  }
  return `https://${url.hostname}:${chosen}`;
}
