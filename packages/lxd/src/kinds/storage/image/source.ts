import { createHash } from "node:crypto";
import { createReadStream, openAsBlob } from "node:fs";
import { Readable } from "node:stream";
import type { ReadableStream } from "node:stream/web";
import { LxdcdkError, type ResourceManifest } from "@lxdcdk/core/manifest";
import { apiPath } from "../../../client/index.js";
import { withDisk } from "../../disk-turns.js";
import type { Job } from "../../job.js";
import { pullImage, type StoredImage } from "./store.js";

/** Where a declared image comes from. */
export type Source = Remote | Files | Published;
type Remote = { readonly image: string; readonly type?: string };
type Files = { readonly asset: string; readonly rootfs?: string; readonly type?: string };
type Published = { readonly instance: string; readonly snapshot?: string };

export function declaredSource(resource: ResourceManifest | undefined): Source | undefined {
  return resource?.spec.source as Source | undefined;
}

/** Brings the declared image into the project unless it is among those `before`, and gives its fingerprint. */
export async function bringImage(job: Job, before: readonly StoredImage[]): Promise<string> {
  const source = declaredSource(job.draft.declared?.resource);
  if (!source) throw new LxdcdkError("The image has no source.");
  if ("instance" in source) {
    const { address, declared } = job.draft;
    const from = { kind: "instance", project: declared?.project, name: source.instance };
    return withDisk(job.client, from, `image ${address.name}`, () => publish(job, source));
  }
  if ("asset" in source) return upload(job, source, before);
  const remote = await job.remotes.imageSource(source.image, job.client);
  return pullImage(job, remote, source.type ?? "container", before);
}

async function publish(job: Job, { instance, snapshot }: Published): Promise<string> {
  const source = snapshot
    ? { type: "snapshot", name: `${instance}/${snapshot}` }
    : { type: "instance", name: instance };
  // The instance is in the project that was asked for, even if that keeps its images in another.
  const path = apiPath(["images"], { project: job.draft.declared?.project });
  const { fingerprint } = await job.client.write<{ fingerprint: string }>(
    "POST",
    path,
    { source },
    { onProgress: ({ message, percent }) => job.progress(message, percent) },
  );
  return fingerprint;
}

async function upload(job: Job, { asset, rootfs, type }: Files, before: readonly StoredImage[]): Promise<string> {
  const files = [asset, rootfs ?? []].flat().map((sha256) => job.asset(sha256));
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
  const bytes = Readable.from(withProgress(job, encoded.body as ReadableStream<Uint8Array>, size));
  const headers = {
    "content-type": encoded.headers.get("content-type") ?? "application/octet-stream",
    // The server refuses a file that has changed since synthesis.
    [`x-${job.client.server.flavor}-fingerprint`]: fingerprint,
  };
  await job.client.upload(apiPath(["images"], { project: job.draft.address.project }), bytes, { headers });
  return fingerprint;
}

async function hashOf(files: readonly string[]): Promise<string> {
  const hash = createHash("sha256");
  for (const file of files) for await (const chunk of createReadStream(file)) hash.update(chunk);
  return hash.digest("hex");
}

async function* withProgress(job: Job, chunks: AsyncIterable<Uint8Array>, size: number): AsyncIterable<Uint8Array> {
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
