import { createHash } from "node:crypto";
import { createReadStream, openAsBlob } from "node:fs";
import { Readable } from "node:stream";
import { LxdcdkError, type ResourceManifest } from "@lxdcdk/core/manifest";
import { apiPath } from "../../client/index.js";
import type { FieldId } from "../../model/fields.js";
import { configField, type Fields } from "../../model/fields.js";
import type { Live } from "../../model/live.js";
import { commit, type Job, type Step, type Steps, withDisk, withProgress } from "../../provider/job.js";
import type { Diagnostic } from "../../provider/proposal.js";
import { changedSincePlan } from "../../provider/recheck.js";
import type { Desired, DesiredResource, Resource } from "../../provider/resource.js";
import { renameSteps } from "../../provider/rest.js";
import {
  Aliases,
  aliasesOf,
  FETCHED,
  imagesIn,
  isCache,
  otherAliases,
  pullImage,
  type StoredImage,
  withoutCredentials,
} from "./store.js";

/** The fingerprint of the stack's own image. It differs from the live one if someone has pointed the alias elsewhere. */
export function ownFingerprint(live: Live | undefined): string | undefined {
  const marker = live?.marker;
  if (!live || live.gone) return marker?.image;
  // An automatic update changes the fingerprint, but not where the image comes from.
  const hasSameOrigin = (marker?.baseline?.source ?? originOf(live)) === originOf(live);
  const isFollowing = live.body.auto_update === true && marker?.declared.auto_update !== undefined && hasSameOrigin;
  return isFollowing || marker?.image === undefined ? live.body.fingerprint : marker.image;
}

function originOf({ body }: Live): string | undefined {
  const source = (body as StoredImage).update_source;
  return source && `${withoutCredentials(source.server)} ${source.alias}`;
}

/** A project holds any content once, so importing an image that it has already would take over a foreign one. */
export function refusalOfForeign(
  { live, address, desired }: Resource,
  fingerprint: string,
  aliases: string[],
): Diagnostic | undefined {
  const wanted = [address.name, ...otherAliases(desired?.fields)];
  const isLeftOver = live?.marker?.unfinished?.create && aliases.every((alias) => wanted.includes(alias));
  if (isLeftOver || fingerprint === ownFingerprint(live)) return undefined;
  const known = aliases.length > 0 ? `"${aliases[0]}"` : fingerprint.slice(0, 12);
  return {
    message: `Project "${address.project}" already has this image, as ${known}.`,
    mend: `Use that one, or give it the alias "${address.name}" and deploy with --adopt.`,
  };
}

/** Brings the image in and points the aliases at it. An image that it replaces goes last. */
export async function installImage(job: Job, resource: DesiredResource): Promise<void> {
  const { client } = job;
  const { desired, marker } = resource;
  const { project } = resource.address;
  const former = ownFingerprint(resource.live);
  const before = await imagesIn(client, project);
  await refuseNewAliases(job, before);
  await job.recordIntent({ create: true });
  const fingerprint = await bringImage(job, before);
  const existing = before.find((image) => image.fingerprint === fingerprint);
  await refuseIfTaken(job, existing);

  await moveAliases(job, fingerprint, keepsOtherAliases(desired) ? resource.after : desired.fields);
  if (desired.manifest.options?.copyAliases) await copyAliases(job, fingerprint, former);
  const old = job.address;
  job.useNewAddress();
  if (former !== undefined && former !== fingerprint) await new Aliases(client, old.project).deleteImage(former);
  const ids = [...(resource.kind.facts.fields ?? []), configField(FETCHED), ...desired.fields.keys()];
  await job.modify((live) => ({
    writes: ids
      .filter((id) => id !== "source" && !isAliasField(id))
      .map((id) => ({ id, after: desired.fields.get(id) })),
    marker: {
      ...marker,
      image: fingerprint,
      baseline: live.body.update_source ? { source: originOf(live) ?? null } : undefined,
    },
  }));
}

export function updateImage(resource: Resource): Steps {
  const checkAliases: Step = async (job) => refuseNewAliases(job, await imagesIn(job.client, resource.address.project));
  const setAliases: Step = async (job) => {
    const live = await job.confirm();
    if (live) await moveAliases(job, String(live.body.fingerprint), resource.after);
  };
  return [
    resource.edits.some(({ id }) => id === "aliases") && checkAliases,
    ...renameSteps(resource),
    setAliases,
    commit,
  ];
}

/** Fails if an alias that the image is to get has been given to another image since the plan was made. */
async function refuseNewAliases({ resource }: Job, images: readonly StoredImage[]): Promise<void> {
  const { graph, address, desired } = resource;
  const listed = graph
    .all(address.kind)
    .flatMap(({ live }) => (live && live.address.project === address.project ? live : []));
  const known = new Set(listed.flatMap((live) => [live.address.name, ...otherAliases(live.fields)]));
  const others = images.filter(({ fingerprint }) => fingerprint !== ownFingerprint(resource.live)).flatMap(aliasesOf);
  const taken = [address.name, ...otherAliases(desired?.fields)].find(
    (name) => others.includes(name) && !known.has(name),
  );
  if (taken !== undefined)
    throw changedSincePlan(resource, `cannot get the alias "${taken}": another image has got it`);
}

/** Points the image's name and these fields' aliases at it, and drops those that it had besides. */
async function moveAliases({ client, resource }: Job, fingerprint: string, fields: Fields | undefined): Promise<void> {
  const aliases = new Aliases(client, resource.address.project);
  const wanted = [resource.address.name, ...otherAliases(fields)];
  const [before, after] = [descriptionsIn(resource.before), descriptionsIn(fields)];
  for (const alias of wanted)
    await aliases.point(alias, fingerprint, after.get(alias) ?? (before.has(alias) ? "" : undefined));
  const former = [resource.live?.address.name ?? [], otherAliases(resource.before)].flat();
  for (const alias of former) if (!wanted.includes(alias)) await aliases.drop(alias, fingerprint);
}

export const isAliasField = (id: FieldId): boolean => id === "aliases" || id === "alias_descriptions";

/** Whether the image may have aliases that the code does not name. */
export function keepsOtherAliases({ manifest }: Desired): boolean {
  return manifest.lifecycle?.drift === "keep" || manifest.options?.copyAliases === true;
}

function descriptionsIn(fields: Fields | undefined): Map<string, string> {
  return new Map(Object.entries(fields?.get("alias_descriptions") ?? {}));
}

/** Gives the image the aliases that it has on its remote, unless another image here has them. */
async function copyAliases(job: Job, fingerprint: string, former: string | undefined): Promise<void> {
  const { client, remotes, resource } = job;
  const source = sourceIn(resource.desired?.manifest) as OnRemote;
  const aliases = new Aliases(client, resource.address.project);
  const declared = resource.graph
    .all(resource.kind.name)
    .flatMap(({ address, desired }) => (desired ? [address.name, ...otherAliases(desired.fields)] : []));
  for (const { name, description } of await remotes.imageAliases(nameOnRemote(source), fingerprint, client)) {
    if (declared.includes(name) || ![undefined, former].includes(await aliases.targetOf(name))) continue;
    await aliases.point(name, fingerprint, description);
  }
}

/** A simplestreams remote has each alias also with the architecture after it. */
function nameOnRemote({ image, architecture }: OnRemote): string {
  return architecture === undefined ? image : `${image}/${architecture}`;
}

async function refuseIfTaken(job: Job, existing: StoredImage | undefined): Promise<void> {
  if (!existing || isCache(existing)) return;
  const refusal = refusalOfForeign(job.resource, existing.fingerprint, aliasesOf(existing));
  if (!refusal) return;
  // The next run must not take the image for something that this one left behind.
  await job.clearIntent();
  throw new LxdcdkError(refusal);
}

export async function deleteImage(job: Job): Promise<void> {
  const live = await job.confirm();
  const own = ownFingerprint(live ?? job.resource.live);
  const aliases = new Aliases(job.client, job.address.project);
  if (own !== undefined) await aliases.deleteImage(own);
  if (live && live.body.fingerprint !== own) await aliases.drop(job.address.name, String(live.body.fingerprint));
}

/** Where a declared image comes from. */
type Source = OnRemote | Files | Published;
type OnRemote = { readonly image: string; readonly type?: string; readonly architecture?: string };
type Files = { readonly asset: string; readonly rootfs?: string; readonly type?: string };
type Published = { readonly instance: string; readonly snapshot?: string };

export function sourceIn(manifest: ResourceManifest | undefined): Source | undefined {
  return manifest?.spec.source as Source | undefined;
}

/** Brings the declared image into the project unless it is among those `before`, and gives its fingerprint. */
async function bringImage(job: Job, before: readonly StoredImage[]): Promise<string> {
  const source = sourceIn(job.resource.desired?.manifest);
  if (!source) throw new LxdcdkError("The image has no source.");
  if ("instance" in source) {
    const { address, desired } = job.resource;
    const from = { kind: "instance", project: desired?.project, name: source.instance };
    return withDisk(job.client, from, `image ${address.name}`, () => publish(job, source));
  }
  if ("asset" in source) return upload(job, source, before);
  const remote = await job.remotes.imageSource(nameOnRemote(source), job.client);
  return pullImage(job, remote, source.type ?? "container", before);
}

async function publish(job: Job, { instance, snapshot }: Published): Promise<string> {
  const source = snapshot
    ? { type: "snapshot", name: `${instance}/${snapshot}` }
    : { type: "instance", name: instance };
  // The instance is in the project that was asked for, even if that keeps its images in another.
  const path = apiPath(["images"], { project: job.resource.desired?.project });
  const { fingerprint } = await job.client.write<{ fingerprint: string }>("POST", path, { source }, withProgress(job));
  return fingerprint;
}

async function upload(job: Job, { asset, rootfs, type }: Files, before: readonly StoredImage[]): Promise<string> {
  const files = [asset, rootfs ?? []].flat().map((sha256) => job.resource.graph.state.asset(sha256));
  const fingerprint = rootfs === undefined ? asset : await hashOf(files);
  if (before.some((image) => image.fingerprint === fingerprint)) return fingerprint;

  const [first, second] = await Promise.all(files.map((file) => openAsBlob(file)));
  const form = new FormData();
  if (first && second) {
    form.append("metadata", first);
    form.append(type === "virtual-machine" ? "rootfs.img" : "rootfs", second);
  }
  const encoded = new Response(second ? form : first);
  const size = (first?.size ?? 0) + (second?.size ?? 0);
  const bytes = Readable.from(countingBytes(job, encoded.body as ReadableStream<Uint8Array>, size));
  const headers = {
    "content-type": encoded.headers.get("content-type") ?? "application/octet-stream",
    // The server refuses a file that has changed since synthesis.
    [`x-${job.client.server.flavor}-fingerprint`]: fingerprint,
  };
  await job.client.upload(apiPath(["images"], { project: job.resource.address.project }), bytes, { headers });
  return fingerprint;
}

async function hashOf(files: readonly string[]): Promise<string> {
  const hash = createHash("sha256");
  for (const file of files) for await (const chunk of createReadStream(file)) hash.update(chunk);
  return hash.digest("hex");
}

async function* countingBytes(job: Job, chunks: AsyncIterable<Uint8Array>, size: number): AsyncIterable<Uint8Array> {
  let sent = 0;
  let shown: number | undefined;
  for await (const chunk of chunks) {
    sent += chunk.length;
    const percent = Math.min(100, Math.floor((100 * sent) / size));
    if (percent !== shown) job.progress("uploading", percent);
    shown = percent;
    yield chunk;
  }
}
