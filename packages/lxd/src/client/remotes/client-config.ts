import { existsSync } from "node:fs";
import { join } from "node:path";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { parse } from "yaml";
import type { Flavor } from "../local.js";
import { readTextIfPresent } from "./text-file.js";

/** A remote as `lxc remote add` or `incus remote add` left it. */
export interface ConfiguredRemote {
  readonly flavor: Flavor;
  /** The folder of the `config.yml` that names it, where its pinned certificate is. */
  readonly folder: string;
  readonly addresses: readonly string[];
  readonly project: string | undefined;
  readonly protocol: string | undefined;
  readonly authType: string | undefined;
  readonly public: boolean;
}

export interface ClientConfig {
  readonly flavor: Flavor;
  /** Absent where this client was never set up. */
  readonly defaultRemote: string | undefined;
  readonly remotes: ReadonlyMap<string, ConfiguredRemote>;
}

/** The environment variables of each client. */
export const CLIENTS = {
  lxd: { folder: "LXD_CONF", systemFolder: "LXD_GLOBAL_CONF", remote: "LXC_REMOTE" },
  incus: { folder: "INCUS_CONF", systemFolder: "INCUS_GLOBAL_CONF", remote: "INCUS_REMOTE" },
} as const;

/** Where a client keeps its files, or would. */
export function clientFolder(flavor: Flavor, env: NodeJS.ProcessEnv): string | undefined {
  const home = env.HOME || env.USERPROFILE;
  const named = env[CLIENTS[flavor].folder] || undefined;
  if (named || !home) return named;
  const plain = join(home, ".config", flavor === "lxd" ? "lxc" : "incus");
  const others =
    flavor === "lxd"
      ? [join(home, "snap/lxd/common/config")]
      : [env.XDG_CONFIG_HOME, env.APPDATA, join(home, "Library/Application Support")].flatMap((base) =>
          base ? join(base, "incus") : [],
        );
  const inUse = (folder: string): boolean => ["config.yml", "client.crt"].some((f) => existsSync(join(folder, f)));
  return others.find(inUse) ?? plain;
}

export function readClientConfig(flavor: Flavor, env: NodeJS.ProcessEnv): ClientConfig {
  const folder = clientFolder(flavor, env);
  const own = folder ? readFolder(flavor, folder) : undefined;
  const system = own && readFolder(flavor, env[CLIENTS[flavor].systemFolder] || `/etc/${flavor}`);
  return {
    flavor,
    defaultRemote: own?.defaultRemote,
    remotes: new Map([...(system?.remotes ?? []), ...(own?.remotes ?? [])]),
  };
}

function readFolder(flavor: Flavor, folder: string): ClientConfig {
  const path = join(folder, "config.yml");
  const source = readTextIfPresent(path);
  if (source === undefined) return { flavor, defaultRemote: undefined, remotes: new Map() };
  const root = mapping(parseYaml(source, path), path, "its top level");
  const remotes = new Map<string, ConfiguredRemote>();
  for (const [name, value] of mapping(root.get("remotes"), path, "remotes")) {
    const fields = mapping(value, path, `the remote "${name}"`);
    const field = (key: string): string | undefined => text(fields.get(key), path, `${key} of "${name}"`);
    // Incus can list a cluster's members, and remembers which one answered.
    const listed =
      field("addr")
        ?.trim()
        .split(/\s*,\s*/) ?? [];
    const last = field("last_working_address");
    remotes.set(name, {
      flavor,
      folder,
      addresses: listed.toSorted((a, b) => Number(b === last) - Number(a === last)),
      project: field("project"),
      protocol: field("protocol"),
      authType: field("auth_type"),
      public: /^(true|yes|on)$/i.test(field("public") ?? ""),
    });
  }
  return { flavor, defaultRemote: text(root.get("default-remote"), path, "default-remote") ?? "local", remotes };
}

function parseYaml(source: string, path: string): unknown {
  try {
    // Every scalar stays text, so that a project can be called 1.10.
    return parse(source, { schema: "failsafe", customTags: ["null"], mapAsMap: true, merge: true, logLevel: "error" });
  } catch (error) {
    // Only the error's first line is shown. The others quote the file, whose addresses can hold passwords.
    const [reason] = (error as Error).message.split(/:?\n/);
    throw new LxdcdkError(`${path} is not valid YAML: ${reason}.`);
  }
}

function mapping(value: unknown, path: string, what: string): ReadonlyMap<string, unknown> {
  if (value instanceof Map || value == null) return value ?? new Map();
  throw new LxdcdkError(`In ${path}, ${what} must be a mapping.`);
}

function text(value: unknown, path: string, what: string): string | undefined {
  if (typeof value === "string" || value == null) return value || undefined;
  throw new LxdcdkError(`In ${path}, ${what} must be text.`);
}
