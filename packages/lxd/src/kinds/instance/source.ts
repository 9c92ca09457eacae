import { LxdcdkError } from "@lxdcdk/core/manifest";
import { apiPath, type ImageSource, unlessMissing } from "../../client/index.js";
import type { Body } from "../../model/fields.js";
import type { Question } from "../../model/live.js";
import type { Draft } from "../draft.js";
import type { Job } from "../job.js";
import {
  cameFrom,
  FETCHED,
  imagePath,
  imagesIn,
  isCache,
  pullImage,
  putImage,
  type StoredImage,
} from "../storage/image/store.js";
import { postCopy } from "./copy.js";

/** After this many failed attempts to be first, the instances that are left each try for themselves. */
const FIRST_ATTEMPTS = 2;

/** Calls `post` with the request that makes an instance from its image or its original. */
export function postFromSource(job: Job, body: Body, post: (request: Body) => Promise<void>): Promise<void> {
  const { image, copyOf } = job.draft.declared?.resource.options ?? {};
  if (copyOf) return postCopy(job, copyOf, body, post);
  if (image === undefined) return post({ source: { type: "none" }, ...body });
  return withImage(job, image, (source) => post({ source, ...body }));
}

/**
 * Where an image takes a download, one instance goes first and leaves it in the cache for the others:
 * the members of a cluster would each fetch it.
 */
async function withImage(job: Job, image: string, post: (source: ImageSource) => Promise<void>): Promise<void> {
  const source = await job.remotes.imageSource(image, job.client);
  if (source.server === undefined || isCached(job.draft, source)) return post(source);

  for (let attempt = 0; attempt < FIRST_ATTEMPTS; attempt++) {
    let own: Promise<void> | undefined;
    job.progress(`waiting for ${image}`);
    const hasArrived = await job.once(`${downloadKey(job, image)} ${attempt}`, () => {
      own = post(source);
      // The first may fail for a reason of its own, which is not the others' failure.
      return own.then(
        () => true,
        () => false,
      );
    });
    if (own) return own;
    if (hasArrived) break;
  }
  return post(source);
}

function downloadKey({ draft }: Job, image: string): string {
  return JSON.stringify(["image", draft.address.project, image, typeOf(draft)]);
}

function typeOf({ after }: Draft): unknown {
  return after?.get("type") ?? "container";
}

function isCached(draft: Draft, source: ImageSource): boolean {
  return draft.scene.world.resources.some(
    ({ address, body }) => address.kind === "image" && cameFrom(body as StoredImage, source, typeOf(draft)),
  );
}

/** Brings an image onto the server, once for all instances that need it, and gives the source that names the copy. */
export async function fetchedImage(job: Job, image: string): Promise<ImageSource> {
  const source = await job.remotes.imageSource(image, job.client);
  if (source.server === undefined) return source;
  return { type: "image", fingerprint: await job.once(downloadKey(job, image), () => fetchOnce(job, source)) };
}

async function fetchOnce(job: Job, source: ImageSource): Promise<string> {
  const { client, draft } = job;
  const { project } = draft.address;
  const before = await imagesIn(client, project);
  const fingerprint = await pullImage(job, source, typeOf(draft), before);
  if (before.some((image) => image.fingerprint === fingerprint)) return fingerprint;

  const fetched = await client.get<StoredImage>(imagePath(fingerprint, project));
  await putImage(client, project, fetched, { properties: { ...fetched.properties, [FETCHED]: "true" } });
  // The server expires only what it cached itself.
  const outdated = before.filter((image) => !image.cached && isCache(image) && cameFrom(image, source, fetched.type));
  await Promise.all(
    outdated.map((image) => unlessMissing(client.write("DELETE", imagePath(image.fingerprint, project)))),
  );
  return fingerprint;
}

export function refuseMissingImage(draft: Draft): void {
  const { scene, address, declared } = draft;
  const image = declared?.resource.options?.image;
  if (image === undefined || scene.find({ kind: "image", project: address.project, name: image })?.after) return;
  const message = scene.world.ask(imageObjection(image, address.project));
  if (message) scene.refuse(draft, { field: "image", message });
}

/** Why an image's name cannot work, as far as can be told without a download. */
export function imageObjection(
  image: string,
  project: string | undefined,
  where: "anywhere" | "elsewhere" = "anywhere",
): Question<string | undefined> {
  return {
    id: JSON.stringify(["image", project, image, where]),
    async answer(client, remotes) {
      try {
        const { server, alias, fingerprint = "" } = await remotes.imageSource(image, client);
        if (server !== undefined) return undefined;
        if (where === "elsewhere") return `"${image}" is on this same server, so there is nothing to copy.`;
        const segments = alias === undefined ? ["images", fingerprint] : ["images", "aliases", alias];
        if (await client.find(apiPath(segments, { project }))) return undefined;
        return `Project "${project}" has no image "${image}". An image from elsewhere needs its remote, as in "images:debian/12".`;
      } catch (error) {
        if (LxdcdkError.is(error)) return error.message;
        throw error;
      }
    },
  };
}

export function noticeMovedAlias(draft: Draft, image: string): void {
  const { scene, address, live } = draft;
  const current = scene.find({ kind: "image", project: address.project, name: image })?.live?.body.fingerprint;
  const base = live?.body.config?.["volatile.base_image"];
  if (current === undefined || base === undefined || current === base) return;
  scene.notice(draft, {
    field: "image",
    message: `"${image}" now names another image than the one this instance was made from.`,
    mend: "Nothing changes unless you rebuild it with --replace.",
  });
}
