import { exchange } from "./api.js";
import type { Request, Transport } from "./transport.js";

/** What a server says about itself. */
export interface ServerInfo {
  readonly flavor: "lxd" | "incus";
  readonly version: string;
  /** Its certificate's fingerprint: the same for every route to one server or cluster. */
  readonly id: string;
  readonly extensions: ReadonlySet<string>;
  readonly clustered: boolean;
  /** The name of the cluster member that answers, or the host's name. */
  readonly member: string;
  /** The instance drivers: `lxc`, and `qemu` where virtual machines can run. */
  readonly drivers: readonly string[];
  /** The storage drivers whose tools it has found. Absent: it does not say. */
  readonly storageDrivers?: readonly string[];
  /** The client may use only some projects. */
  readonly isRestricted: boolean;
  /** Empty for a client that may not read it. */
  readonly config: Record<string, string>;
}

/** The answer to `GET /1.0`. An untrusted client gets little more than `auth`, and from Incus 7 not even the extensions. */
export interface ServerReply {
  readonly auth: "trusted" | "untrusted";
  readonly api_extensions: readonly string[];
  readonly config?: Readonly<Record<string, unknown>> | null;
  readonly environment?: {
    readonly server?: string;
    readonly server_version?: string;
    readonly server_name?: string;
    readonly server_clustered?: boolean;
    readonly certificate_fingerprint?: string;
    readonly certificate?: string;
    readonly addresses?: readonly string[] | null;
    readonly driver?: string;
    readonly storage_supported_drivers?: readonly { readonly Name: string }[] | null;
  };
}

export function readServer(transport: Transport): Promise<ServerReply> {
  const request: Request = { method: "GET", path: "/1.0" };
  return transport.retry(async () => {
    const reply = (await exchange(transport, request)).metadata as ServerReply | null;
    if (Array.isArray(reply?.api_extensions)) return reply;
    if (reply?.auth === "untrusted") return { ...reply, api_extensions: [] };
    throw transport.unusable(request, "does not answer as LXD or Incus would");
  });
}

/** `isAdminSocket`: the reply came over the daemon's own unix socket. */
export function describeServer(reply: ServerReply, isAdminSocket = false): ServerInfo {
  const { api_extensions, config, environment = {} } = reply;
  return {
    flavor: environment.server === "incus" ? "incus" : "lxd",
    version: environment.server_version ?? "",
    id: environment.certificate_fingerprint ?? "",
    extensions: new Set(api_extensions),
    clustered: environment.server_clustered ?? false,
    member: environment.server_name ?? "",
    drivers: environment.driver?.match(/[^\s|]+/g) ?? [],
    storageDrivers: environment.storage_supported_drivers?.map(({ Name }) => Name).sort(),
    // The server hides its own address from a restricted client.
    isRestricted: !isAdminSocket && config?.["core.https_address"] === undefined,
    // LXD reports a hidden value as the boolean `true`.
    config: Object.fromEntries(Object.entries(config ?? {}).map(([key, value]) => [key, String(value)])),
  };
}
