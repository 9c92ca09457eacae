import { LxdcdkError } from "@lxdcdk/core/manifest";
import type { ServerInfo } from "../client/index.js";
import { GUEST_KINDS } from "./guest/index.js";
import { instance } from "./instance/index.js";
import type { Kind } from "./kind.js";
import { network } from "./network.js";
import { NETWORKING_KINDS } from "./networking/index.js";
import { profile } from "./profile/index.js";
import { project } from "./project.js";
import { SERVER_KINDS } from "./server/index.js";
import { STORAGE_KINDS } from "./storage/index.js";
import { storagePool } from "./storage-pool.js";
import { volume } from "./volume.js";

/** Every kind, each after those that it can live in. */
export const KINDS: ReadonlyMap<string, Kind> = new Map(
  [
    ...[project, storagePool, network, volume, profile, instance],
    ...[...NETWORKING_KINDS, ...STORAGE_KINDS, ...SERVER_KINDS, ...GUEST_KINDS],
  ].map((kind) => [kind.name, kind]),
);

export function kindOf(name: string): Kind {
  const kind = KINDS.get(name);
  if (kind) return kind;
  throw new LxdcdkError({ message: `This lxdcdk does not know the kind "${name}".`, mend: "Upgrade lxdcdk." });
}

export function isSupported({ extensions }: Kind, server: ServerInfo): boolean {
  return extensions?.some((extension) => server.extensions.has(extension)) ?? true;
}
