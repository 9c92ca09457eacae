import { existsSync } from "node:fs";
import { join } from "node:path";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { parse } from "yaml";
import { FLAVORS, type Flavor, namedSocket } from "../local.js";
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
  /** The program that knows the password for an OCI registry. */
  readonly credentialsHelper: string | undefined;
  readonly public: boolean;
}

export interface ClientConfig {
  /** Absent where this client was never set up. */
  readonly defaultRemote?: string;
  readonly remotes: ReadonlyMap<string, ConfiguredRemote>;
}

/** The environment variables of each client. */
const CLIENTS = {
  lxd: { folder: "LXD_CONF", systemFolder: "LXD_GLOBAL_CONF", remote: "LXC_REMOTE" },
  incus: { folder: "INCUS_CONF", systemFolder: "INCUS_GLOBAL_CONF", remote: "INCUS_REMOTE" },
} as const;

const CHOOSE_A_CLIENT = "set LXD_CONF or INCUS_CONF, and not the other, to the folder of the client that you mean";

/** What the `lxc` and `incus` clients know, read only when it is asked for. */
export class ClientDirectory {
  private readonly configs = new Map<Flavor, ClientConfig>();

  constructor(private readonly env: NodeJS.ProcessEnv) {}

  /** A client's own remotes, over those of the system. */
  config(flavor: Flavor): ClientConfig {
    const folder = clientFolder(flavor, this.env);
    if (folder && !this.configs.has(flavor)) {
      const own = readFolder(flavor, folder);
      const system = readFolder(flavor, this.env[CLIENTS[flavor].systemFolder] || systemFolder(flavor));
      this.configs.set(flavor, { ...own, remotes: new Map([...system.remotes, ...own.remotes]) });
    }
    return this.configs.get(flavor) ?? { remotes: new Map() };
  }

  defaultRemote(): string {
    const preferred = this.preferredFlavor();
    const flavors = preferred ? [preferred] : FLAVORS;
    const named = flavors.flatMap((flavor) => this.env[CLIENTS[flavor].remote] || []);
    const configs = named.length > 0 ? [] : flavors.map((flavor) => this.config(flavor));
    const [first = "local", second = first] = [...named, ...configs.flatMap((config) => config.defaultRemote ?? [])];
    if (first === second) return first;
    throw new LxdcdkError({
      message: `The default remote is "${first}" for the lxc client and "${second}" for the incus client.`,
      mend: `Name one with --remote, or ${CHOOSE_A_CLIENT}.`,
    });
  }

  /** The remote of that name in either client. */
  find(name: string): ConfiguredRemote | undefined {
    const found = FLAVORS.flatMap((flavor) => this.config(flavor).remotes.get(name) ?? []);
    const [first, second] = found;
    if (!first || !second) return first;
    const preferred = this.preferredFlavor();
    if (preferred) return found.find((remote) => remote.flavor === preferred);
    if (destination(first) === destination(second)) return first;
    throw new LxdcdkError({
      message: `The remote "${name}" is one server or project in ${first.folder} and another in ${second.folder}.`,
      mend: `Rename one of them, or ${CHOOSE_A_CLIENT}.`,
    });
  }

  names(): string[] {
    return [...new Set(["local", ...FLAVORS.flatMap((flavor) => [...this.config(flavor).remotes.keys()])])].sort();
  }

  /** The folder with the client certificate for a remote, or where one is to be made. */
  identityFolder(remote: ConfiguredRemote | undefined): string | undefined {
    if (remote) return clientFolder(remote.flavor, this.env);
    const named = FLAVORS.flatMap((flavor) => this.env[CLIENTS[flavor].folder] || []);
    const folders = named.length > 0 ? named : FLAVORS.flatMap((flavor) => clientFolder(flavor, this.env) ?? []);
    return folders.find((folder) => existsSync(join(folder, "client.crt"))) ?? folders[0];
  }

  /** The client that the environment points at, by its local server or else by its folder. */
  private preferredFlavor(): Flavor | undefined {
    const named = FLAVORS.filter((flavor) => this.env[CLIENTS[flavor].folder]);
    return namedSocket(this.env)?.flavor ?? (named.length === 1 ? named[0] : undefined);
  }
}

const SNAP_SYSTEM_FOLDER = "/var/snap/lxd/common/global-conf";

function systemFolder(flavor: Flavor): string {
  return flavor === "lxd" && existsSync(SNAP_SYSTEM_FOLDER) ? SNAP_SYSTEM_FOLDER : `/etc/${flavor}`;
}

function destination({ addresses, project = "default" }: ConfiguredRemote): string {
  return JSON.stringify([addresses.toSorted(), project]);
}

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

function readFolder(flavor: Flavor, folder: string): ClientConfig {
  const path = join(folder, "config.yml");
  const source = readTextIfPresent(path);
  if (source === undefined) return { remotes: new Map() };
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
      credentialsHelper: field("credentials_helper"),
      public: /^(true|yes|on)$/i.test(field("public") ?? ""),
    });
  }
  return { defaultRemote: text(root.get("default-remote"), path, "default-remote") ?? "local", remotes };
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
