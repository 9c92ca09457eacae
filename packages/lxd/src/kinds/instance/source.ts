import { LxdcdkError } from "@lxdcdk/core/manifest";
import { apiPath, type ImageSource } from "../../client/index.js";
import type { Question } from "../../model/live.js";
import type { Draft } from "../draft.js";
import type { Job } from "../job.js";

/** What a new instance is made from, as the server's `source` field. */
export async function sourceOf(job: Job): Promise<object> {
  const { image, copyOf } = job.draft.declared?.resource.options ?? {};
  if (image !== undefined) return job.remotes.imageSource(image, job.client);
  if (!copyOf) return { type: "none" };
  const source = [copyOf.name, copyOf.snapshot].filter(Boolean).join("/");
  return { type: "copy", source, project: copyOf.project, instance_only: true };
}

/** Brings an image onto the server, once for all instances that need it, and gives the source that names the copy. */
export async function fetchedImage(job: Job, image: string): Promise<ImageSource> {
  const source = await job.remotes.imageSource(image, job.client);
  if (source.server === undefined) return source;
  const { project } = job.address;
  const type = job.draft.after?.get("type");
  const { fingerprint } = await job.once(JSON.stringify(["image", project, image, type]), () =>
    job.client.write<{ fingerprint: string }>(
      "POST",
      apiPath(["images"], { project }),
      { source: { ...source, image_type: type } },
      { onProgress: ({ message, percent }) => job.progress(message, percent) },
    ),
  );
  return { type: "image", fingerprint };
}

export function refuseMissingImage(draft: Draft): void {
  const { scene, address, declared } = draft;
  const image = declared?.resource.options?.image;
  if (image === undefined || scene.find({ kind: "image", project: address.project, name: image })?.after) return;
  const message = scene.world.ask(imageObjection(image, address.project));
  if (message) scene.refuse(draft, { field: "image", message });
}

function imageObjection(image: string, project: string | undefined): Question<string | undefined> {
  return {
    id: JSON.stringify(["image", project, image]),
    async answer(client, remotes) {
      try {
        const { server, alias, fingerprint = "" } = await remotes.imageSource(image, client);
        if (server !== undefined) return undefined;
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
