import { LxdcdkError } from "@lxdcdk/core/manifest";
import { apiPath } from "../api.js";
import type { Client } from "../client.js";
import { connectSocket, type Flavor, localSocket } from "../local.js";
import { withCredentials } from "./credentials-helper.js";
import { ClientDirectory, type ConfiguredRemote } from "./directory.js";
import type { ImageAlias } from "./image-source.js";
import {
  aliasOrFingerprint,
  builtInServer,
  type ImageSource,
  parseImageName,
  privateSource,
  publicSource,
} from "./image-source.js";
import { isImageServer, type Remote } from "./remote.js";
import { type RemoteSettings, settingsFor, variableFor } from "./settings.js";

export interface ConnectOptions {
  /**
   * The remote of stacks that name none.
   * @default the default remote of the lxc or incus client, else "local"
   */
  readonly remote?: string;
  /**
   * Remotes by name, beside the clients' own.
   * @default none
   */
  readonly remotes?: Readonly<Record<string, RemoteSettings>>;
  /**
   * Where every variable is read, `HOME` included.
   * @default process.env
   */
  readonly env?: NodeJS.ProcessEnv;
}

/** Finds servers by name, and keeps one client for each. */
export class Remotes {
  private readonly env: NodeJS.ProcessEnv;
  private readonly directory: ClientDirectory;
  private readonly clients = new Map<string, Promise<Client>>();
  /** The addresses of OCI registries, with their credentials. */
  private readonly registries = new Map<string, Promise<string>>();

  constructor(private readonly options: ConnectOptions = {}) {
    this.env = options.env ?? process.env;
    this.directory = new ClientDirectory(this.env);
  }

  /** The client for a remote, or for the default one. */
  async connect(name?: string): Promise<Client> {
    const remote = name || this.options.remote || this.directory.defaultRemote();
    const client = this.clients.get(remote) ?? this.open(remote);
    this.clients.set(remote, client);
    return client;
  }

  /**
   * Where `client`'s server gets an image such as `busybox` or `images:debian/12`. For a private image on another
   * server this asks that server for a secret, which serves one download.
   */
  async imageSource(image: string, client: Client): Promise<ImageSource> {
    const { remote: remoteName, name } = parseImageName(image);
    if (remoteName === undefined || remoteName === client.remote) return { type: "image", ...aliasOrFingerprint(name) };
    const remote = this.imageRemote(remoteName, client.server.flavor);
    if (isImageServer(remote)) return this.signedIn(publicSource(remote, name, client), remote);
    if (remoteName === "ubuntu" && !isKnown(remote)) {
      throw new LxdcdkError({ message: 'Incus has no remote "ubuntu".', mend: `Use "images:ubuntu/${name}".` });
    }
    return privateSource(await this.connect(remoteName), name, client);
  }

  /** The aliases that an image has on the remote that `image` names. Unlike a download, this connects to that remote. */
  async imageAliases(image: string, fingerprint: string, client: Client): Promise<ImageAlias[]> {
    const remote = this.imageRemote(parseImageName(image).remote ?? client.remote, client.server.flavor);
    if (isImageServer(remote)) {
      const { aliasesOnImageServer } = await import("./image-aliases.js");
      return aliasesOnImageServer(
        remote,
        publicSource(remote, parseImageName(image).name, client),
        fingerprint,
        this.env,
      );
    }
    const holder = await this.connect(remote.name);
    const path = apiPath(["images", fingerprint], { project: holder.defaultProject });
    return (await holder.get<{ aliases: ImageAlias[] | null }>(path)).aliases ?? [];
  }

  async close(): Promise<void> {
    const clients = [...this.clients.values()];
    this.clients.clear();
    // A failure to connect has already been reported to the caller of `connect`.
    await Promise.allSettled(clients.map(async (client) => (await client).close()));
  }

  private async signedIn(source: ImageSource, { configured }: Remote): Promise<ImageSource> {
    const helper = configured?.credentialsHelper;
    if (source.protocol !== "oci" || !helper || !source.server) return source;
    const key = JSON.stringify([helper, source.server]);
    if (!this.registries.has(key)) this.registries.set(key, withCredentials(source.server, helper, this.env));
    return { ...source, server: await this.registries.get(key) };
  }

  private async open(name: string): Promise<Client> {
    const remote = this.describe(name, name === "local" ? undefined : this.directory.find(name));
    if (!isKnown(remote)) throw this.unknown(name);
    if (isImageServer(remote)) throw new LxdcdkError(`Remote "${name}" only serves images; nothing can run there.`);
    const { settings, configured } = remote;
    const address = settings.address ?? configured?.addresses[0] ?? (name === "local" ? "unix:" : "");
    const socket = /^unix:(?:\/\/)?(.*)$/.exec(address)?.[1];
    // "unix:" without a path is the local server.
    if (socket === "") {
      const { flavor, path } = localSocket(this.env);
      const own = configured ?? this.directory.config(flavor).remotes.get(name);
      return connectSocket(path, { remote: name, project: this.project(settings, own, flavor), env: this.env });
    }
    const project = this.project(settings, configured, configured?.flavor);
    if (socket) return connectSocket(socket, { remote: name, project, env: this.env });
    const { connectHttps } = await import("./https.js");
    return connectHttps(remote, project, this.env);
  }

  private project(settings: RemoteSettings, configured: ConfiguredRemote | undefined, flavor?: Flavor): string {
    return settings.project || (flavor === "incus" && this.env.INCUS_PROJECT) || configured?.project || "default";
  }

  /** "images" is one server for LXD and another for Incus, so the target's own client is asked first. */
  private imageRemote(name: string, flavor: Flavor): Remote {
    if (name === "local") return this.describe(name, undefined);
    const own = this.directory.config(flavor).remotes.get(name);
    const address = builtInServer(flavor, name);
    if (own || !address) return this.describe(name, own ?? this.directory.find(name));
    const remote = this.describe(name, undefined);
    return { ...remote, settings: { address, protocol: "simplestreams", ...remote.settings } };
  }

  private describe(name: string, configured: ConfiguredRemote | undefined): Remote {
    const settings = settingsFor(name, this.options.remotes ?? {}, this.env);
    return { name, settings, configured, folder: this.directory.identityFolder(configured) };
  }

  private unknown(name: string): LxdcdkError {
    const known = new Set([...this.directory.names(), ...Object.keys(this.options.remotes ?? {})]);
    return new LxdcdkError({
      message: `There is no remote "${name}"; the known ones are: ${[...known].join(", ")}.`,
      mend: `Add it with \`lxc remote add\` or \`incus remote add\`, or set ${variableFor(name, "address")}.`,
    });
  }
}

function isKnown({ name, settings, configured }: Remote): boolean {
  return name === "local" || configured !== undefined || Object.keys(settings).length > 0;
}
