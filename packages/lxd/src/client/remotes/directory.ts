import { existsSync } from "node:fs";
import { join } from "node:path";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { FLAVORS, type Flavor, namedSocket } from "../local.js";
import { CLIENTS, type ClientConfig, type ConfiguredRemote, clientFolder, readClientConfig } from "./client-config.js";

const CHOOSE_A_CLIENT = "set LXD_CONF or INCUS_CONF, and not the other, to the folder of the client that you mean";

/** What the `lxc` and `incus` clients know, read only when it is asked for. */
export class ClientDirectory {
  private readonly configs = new Map<Flavor, ClientConfig>();

  constructor(private readonly env: NodeJS.ProcessEnv) {}

  config(flavor: Flavor): ClientConfig {
    const config = this.configs.get(flavor) ?? readClientConfig(flavor, this.env);
    this.configs.set(flavor, config);
    return config;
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

function destination({ addresses, project = "default" }: ConfiguredRemote): string {
  return JSON.stringify([addresses.toSorted(), project]);
}
