import { LxdcdkError } from "@lxdcdk/core/manifest";
import { apiPath } from "../api.js";
import type { Client } from "../client.js";
import type { Flavor } from "../local.js";
import type { ServerReply } from "../server.js";
import { protocolOf, type Remote, serverCertificateOf } from "./remote.js";

/** Reads `[remote:]name`. Only the first colon counts, since an OCI reference as the name has its own. */
export function parseImageName(image: string): { remote?: string; name: string } {
  const colon = image.indexOf(":");
  if (image.trim() === "" || colon === 0 || /^\w+:\/\//.test(image)) {
    throw new LxdcdkError({
      message: `${JSON.stringify(image.replace(/\/\/.*@/s, "//"))} is not the name of an image.`,
      mend: 'Give an alias or a fingerprint, after a remote if it is elsewhere, as in "images:debian/12".',
    });
  }
  // As for the clients, "ubuntu:" alone is that remote's default image.
  return colon < 0 ? { name: image } : { remote: image.slice(0, colon), name: image.slice(colon + 1) || "default" };
}

/** Twelve digits are what the clients show of a fingerprint; fewer are more likely a word or a version. */
export function aliasOrFingerprint(name: string): { alias: string } | { fingerprint: string } {
  return /^[0-9a-f]{12,64}$/.test(name) ? { fingerprint: name } : { alias: name };
}

/** The `source` of an instance that is made from an image. */
export interface ImageSource {
  type: "image";
  alias?: string;
  fingerprint?: string;
  server?: string;
  protocol?: string;
  certificate?: string;
  mode?: "pull";
  /** Allows one download of a private image. */
  secret?: string;
  /** The project that holds the image on another LXD or Incus server. */
  project?: string;
}

export interface ImageAlias {
  readonly name: string;
  readonly description?: string;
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

/** An image on a server that anyone may read. The target fetches it. */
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
    // LXD and Incus share a protocol, which LXD accepts only as "lxd" and Incus only as "incus".
    protocol: declared === "oci" || declared === "simplestreams" ? declared : flavor,
    ...(declared === "oci" ? { alias: name } : aliasOrFingerprint(name)),
    ...(certificate && { certificate }),
  };
}

/** An image on another server that trusts this client, and need not trust the target. */
export async function privateSource(holder: Client, name: string, target: Client): Promise<ImageSource> {
  if (holder.server.id === target.server.id) return { type: "image", ...aliasOrFingerprint(name) };
  const query = { project: holder.defaultProject };
  const [{ environment }, alias] = await Promise.all([
    holder.get<ServerReply>(apiPath([])),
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
