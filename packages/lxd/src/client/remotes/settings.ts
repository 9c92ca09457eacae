/** How to reach a server. Each property can also be set as `LXDCDK_REMOTE_<NAME>_<PROPERTY>`, which wins. */
export interface RemoteSettings {
  /**
   * A host, `host:port`, an `https://` URL, or `unix:` and a socket's path.
   * @default the client's remote of the same name, else the addresses in `trustToken`
   */
  readonly address?: string;
  /** @default the port in `address`, else 8443 */
  readonly port?: number | string;
  /** @default "default" */
  readonly project?: string;
  /**
   * `simplestreams` or `oci` for a server that only holds images.
   * @default LXD's and Incus's own
   */
  readonly protocol?: string;
  /**
   * A path, or PEM text.
   * @default `client.crt` in the client's folder
   */
  readonly clientCertificate?: string;
  /**
   * A path, or PEM text.
   * @default `client.key` in the client's folder
   */
  readonly clientKey?: string;
  /**
   * The certificate that the server must show: a path, or PEM text.
   * @default the one that the client has pinned, else any that a known authority has signed
   */
  readonly serverCertificate?: string;
  /**
   * The SHA-256 fingerprint of the certificate that the server must show.
   * @default that of `serverCertificate`
   */
  readonly serverFingerprint?: string;
  /**
   * A one-time token, used only if the server does not trust the client yet.
   * @default none
   */
  readonly trustToken?: string;
  /**
   * LXD's `core.trust_password`, used only if the server does not trust the client yet.
   * @default none
   */
  readonly trustPassword?: string;
  /**
   * Sent with every request, in place of a client certificate.
   * @default none
   */
  readonly bearerToken?: string;
}

const SUFFIXES: Readonly<Record<keyof RemoteSettings, string>> = {
  address: "ADDRESS",
  port: "PORT",
  project: "PROJECT",
  protocol: "PROTOCOL",
  clientCertificate: "CLIENT_CERTIFICATE",
  clientKey: "CLIENT_KEY",
  serverCertificate: "SERVER_CERTIFICATE",
  serverFingerprint: "SERVER_FINGERPRINT",
  trustToken: "TRUST_TOKEN",
  trustPassword: "TRUST_PASSWORD",
  bearerToken: "BEARER_TOKEN",
};

/** The environment variable for one setting of one remote. */
export function variableFor(remote: string, setting: keyof RemoteSettings): string {
  return `LXDCDK_REMOTE_${remote.toUpperCase().replace(/[^\p{L}\p{N}]/gu, "_")}_${SUFFIXES[setting]}`;
}

/** A remote's settings from the environment and from code. An empty value, as CI gives for a missing secret, is unset. */
export function settingsFor(
  remote: string,
  fromCode: Readonly<Record<string, RemoteSettings>>,
  env: NodeJS.ProcessEnv,
): RemoteSettings {
  const declared = Object.hasOwn(fromCode, remote) ? fromCode[remote] : undefined;
  return Object.fromEntries(
    (Object.keys(SUFFIXES) as (keyof RemoteSettings)[]).flatMap((setting) => {
      const value = env[variableFor(remote, setting)] || declared?.[setting];
      return value ? [[setting, value]] : [];
    }),
  );
}
