import { join } from "node:path";
import type { ConfiguredRemote } from "./client-config.js";
import type { RemoteSettings } from "./settings.js";
import { readPem, readTextIfPresent } from "./text-file.js";

/** All that is known of one remote. Its settings win over the client's configuration. */
export interface Remote {
  readonly name: string;
  readonly settings: RemoteSettings;
  readonly configured: ConfiguredRemote | undefined;
  /** The client folder that serves it; absent where there is no home. */
  readonly folder: string | undefined;
}

export function protocolOf({ settings, configured }: Remote): string | undefined {
  return settings.protocol ?? configured?.protocol;
}

/** Whether it serves images to anyone, and nothing else. */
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
