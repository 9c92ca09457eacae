import { LxdcdkError } from "@lxdcdk/core/manifest";
import type { Client } from "../client.js";
import type { Flavor } from "../local.js";
import { apiPath } from "../path.js";
import type { Greeting } from "../server.js";
import { aliasOrFingerprint } from "./image-name.js";
import { protocolOf, type Remote, serverCertificateOf } from "./remote.js";

/** The `source` of an instance that is made from an image. */
export interface ImageSource {
  type: "image";
  alias?: string;
  fingerprint?: string;
  server?: string;
  protocol?: string;
  certificate?: string;
  mode?: "pull";
  /** Lets one download of a private image through. */
  secret?: string;
  /** The project that holds the image on another LXD or Incus server. */
  project?: string;
}

/** The image servers that each client knows without being told. */
export const BUILT_IN: Readonly<Record<Flavor, ReadonlyMap<string, string>>> = {
  lxd: new Map([
    ["images", "https://images.lxd.canonical.com"],
    ["ubuntu", "https://cloud-images.ubuntu.com/releases/"],
    ["ubuntu-daily", "https://cloud-images.ubuntu.com/daily/"],
    ["ubuntu-minimal", "https://cloud-images.ubuntu.com/minimal/releases/"],
    ["ubuntu-minimal-daily", "https://cloud-images.ubuntu.com/minimal/daily/"],
  ]),
  incus: new Map([["images", "https://images.linuxcontainers.org"]]),
};

export function builtInServer(flavor: Flavor, remote: string): string | undefined {
  return BUILT_IN[flavor].get(remote);
}

/** An image on a server that anyone may read. The target fetches it; we never connect. */
export function publicSource(remote: Remote, name: string, target: Pick<Client, "remote" | "server">): ImageSource {
  const { flavor, extensions } = target.server;
  const declared = protocolOf(remote);
  if (declared === "oci" && !extensions.has("instance_oci")) {
    throw new LxdcdkError({
      message: `"${remote.name}" is an OCI registry, and the server "${target.remote}" lacks the extension instance_oci.`,
      mend: "OCI images need Incus 6.3 or later.",
    });
  }
  const address = remote.settings.address ?? remote.configured?.addresses[0];
  if (!address) throw new LxdcdkError(`Remote "${remote.name}" has no address.`);
  // Old lxc clients saved the community's server as "images", and it no longer serves LXD.
  const outdated = flavor === "lxd" && remote.name === "images" && address === builtInServer("incus", "images");
  const certificate = serverCertificateOf(remote)?.pem;
  return {
    type: "image",
    mode: "pull",
    server: outdated ? builtInServer("lxd", "images") : address.includes("://") ? address : `https://${address}`,
    // Each daemon knows the protocol that they share by its own name alone.
    protocol: declared === "oci" || declared === "simplestreams" ? declared : flavor,
    ...(declared === "oci" ? { alias: name } : aliasOrFingerprint(name)),
    ...(certificate && { certificate }),
  };
}

/** An image on another server that trusts us, which need not trust the target. */
export async function privateSource(holder: Client, name: string, target: Client): Promise<ImageSource> {
  if (holder.server.id === target.server.id) return { type: "image", ...aliasOrFingerprint(name) };
  const query = { project: holder.defaultProject };
  const [{ environment }, alias] = await Promise.all([
    holder.get<Greeting>(apiPath([])),
    holder.find<{ target: string }>(apiPath(["images", "aliases", name], query)),
  ]);
  const reference = aliasOrFingerprint(name);
  const known = alias?.target ?? ("fingerprint" in reference ? name : undefined);
  const image =
    known && (await holder.find<{ fingerprint: string; public: boolean }>(apiPath(["images", known], query)));
  if (!image) throw new LxdcdkError(`Remote "${holder.remote}" has no image "${name}".`);

  const [listed] = environment?.addresses ?? [];
  const server = holder.url ?? (listed && `https://${listed}`);
  if (!server) {
    throw new LxdcdkError({
      message: `"${target.remote}" cannot fetch an image from "${holder.remote}", which is not on the network.`,
      mend: "Set core.https_address there.",
    });
  }
  const source: ImageSource = {
    type: "image",
    mode: "pull",
    server,
    protocol: target.server.flavor,
    certificate: environment?.certificate,
    ...(query.project !== "default" && query),
  };
  if (image.public) return { ...source, ...(alias ? { alias: name } : { fingerprint: image.fingerprint }) };
  const { secret } = await holder.write<{ secret: string }>(
    "POST",
    apiPath(["images", image.fingerprint, "secret"], query),
  );
  return { ...source, fingerprint: image.fingerprint, secret };
}
