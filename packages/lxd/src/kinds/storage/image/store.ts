import { apiPath, type Client, type ImageSource } from "../../../client/index.js";
import type { Body } from "../../../model/fields.js";
import { bodiesBy } from "../../../model/shapes.js";
import type { Job } from "../../job.js";

/** An image as the server sends it. */
export interface StoredImage extends Body {
  readonly fingerprint: string;
  readonly type: string;
  readonly aliases: readonly { readonly name: string }[] | null;
  readonly properties: Readonly<Record<string, string>> | null;
  readonly cached: boolean;
  readonly public: boolean;
  readonly auto_update: boolean;
  readonly profiles?: readonly string[] | null;
  readonly update_source?: { readonly server: string; readonly alias: string };
}

/** The property of an image that was fetched for a rebuild. The API cannot ask for one to be cached. */
export const FETCHED = "lxdcdk.fetched";

export function imagePath(fingerprint: string, project: string | undefined): string {
  return apiPath(["images", fingerprint], { project });
}

export async function imagesIn(client: Client, project: string | undefined): Promise<StoredImage[]> {
  const path = apiPath(["images"], { project, recursion: 1 });
  return (await client.get<StoredImage[] | null>(path, bodiesBy("fingerprint"))) ?? [];
}

export function aliasesOf({ aliases }: StoredImage): string[] {
  return (aliases ?? []).map(({ name }) => name).sort();
}

/** It is only there to save a download. */
export function isCache(image: StoredImage): boolean {
  return aliasesOf(image).length === 0 && (image.cached || image.properties?.[FETCHED] !== undefined);
}

export function cameFrom(image: StoredImage, source: ImageSource, type: unknown): boolean {
  const { server, alias } = image.update_source ?? {};
  return image.type === type && server === source.server && alias === (source.alias ?? source.fingerprint);
}

/** Changes some of an image's settings, and keeps the others. */
export function putImage(
  client: Client,
  project: string | undefined,
  image: StoredImage,
  changes: Partial<Pick<StoredImage, "public" | "auto_update" | "properties">> = {},
  etag?: string,
): Promise<void> {
  const { public: isPublic, auto_update, properties, profiles } = { ...image, ...changes };
  const body = { public: isPublic, auto_update, properties, profiles };
  return client.write("PUT", imagePath(image.fingerprint, project), body, { etag });
}

/** Has the server download an image unless it has it, and gives its fingerprint. `before` is what the project holds. */
export async function pullImage(
  job: Job,
  source: ImageSource,
  type: unknown,
  before: readonly StoredImage[],
): Promise<string> {
  const { project } = job.draft.address;
  const { fingerprint } = await job.client.write<{ fingerprint: string }>(
    "POST",
    apiPath(["images"], { project }),
    { source: { ...source, image_type: type } },
    { onProgress: ({ message, percent }) => job.progress(message, percent) },
  );
  // A pull resets the settings of an image that was there already.
  const existing = before.find((image) => image.fingerprint === fingerprint);
  if (existing) await putImage(job.client, project, existing);
  return fingerprint;
}
