import { LxdcdkError } from "@lxdcdk/core/manifest";
import { apiPath, type Client, type ImageSource, unlessMissing } from "../../client/index.js";
import { type Body, bodiesBy } from "../../model/body.js";
import type { Fields } from "../../model/fields.js";
import type { Query } from "../../model/live.js";
import { type Job, withProgress } from "../../provider/job.js";

/** An image as the server sends it. */
export interface StoredImage extends Body {
  readonly fingerprint: string;
  readonly type: string;
  readonly aliases: readonly { readonly name: string; readonly description?: string }[] | null;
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

/** Whether an image is there only to save a download. */
export function isCache(image: StoredImage): boolean {
  return aliasesOf(image).length === 0 && (image.cached || image.properties?.[FETCHED] !== undefined);
}

export function cameFrom(image: StoredImage, source: ImageSource, type: unknown): boolean {
  const { server, alias } = image.update_source ?? {};
  const isSameServer = withoutCredentials(server) === withoutCredentials(source.server);
  return image.type === type && isSameServer && alias === (source.alias ?? source.fingerprint);
}

/** The address of a registry may hold a password, which the server stores with the image. */
export function withoutCredentials(url: string | undefined): string | undefined {
  return url?.replace(/\/\/[^/]*@/, "//");
}

/** Changes some of an image's settings, and keeps the others. */
export function putImage(
  client: Client,
  project: string | undefined,
  image: StoredImage,
  settings: Partial<Pick<StoredImage, "public" | "auto_update" | "properties">> = {},
  etag?: string,
): Promise<void> {
  const { public: isPublic, auto_update, properties, profiles } = { ...image, ...settings };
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
  const { project } = job.resource.address;
  const { fingerprint } = await job.client.write<{ fingerprint: string }>(
    "POST",
    apiPath(["images"], { project }),
    { source: { ...source, image_type: type } },
    withProgress(job),
  );
  // A pull resets the settings of an image that was there already.
  const existing = before.find((image) => image.fingerprint === fingerprint);
  if (existing) await putImage(job.client, project, existing);
  return fingerprint;
}

/** Why an image's name cannot work, as far as can be told without a download. */
export function whyNoImage(
  image: string,
  project: string | undefined,
  where: "anywhere" | "elsewhere" = "anywhere",
): Query<string | undefined> {
  return {
    id: JSON.stringify(["image", project, image, where]),
    async run(client, remotes) {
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

export function hasOneArchitecture(image: string): Query<boolean> {
  return {
    id: JSON.stringify(["architectures", image]),
    run: async (client, remotes) => (await remotes.imageSource(image, client)).protocol !== "simplestreams",
  };
}

interface Alias {
  readonly target: string;
  readonly description: string;
}

/** The aliases of an image, other than the one that it goes by. */
export function otherAliases(fields: Fields | undefined): string[] {
  return (fields?.get("aliases") ?? []) as string[];
}

/** The aliases of one project. */
export class Aliases {
  constructor(
    private readonly client: Client,
    private readonly project: string | undefined,
  ) {}

  async targetOf(name: string): Promise<string | undefined> {
    return (await this.client.find<Alias>(this.path(name)))?.target;
  }

  /** Without `description`, an alias keeps the one that it has. */
  point(name: string, target: string, description?: string): Promise<void> {
    const { client, project } = this;
    return this.locked(async () => {
      const alias = await client.find<Alias>(this.path(name));
      if (!alias)
        await client.write("POST", apiPath(["images", "aliases"], { project }), { name, target, description });
      else if (alias.target !== target || alias.description !== (description ?? alias.description))
        await client.write("PUT", this.path(name), { description: description ?? alias.description, target });
    });
  }

  /** Leaves an alias alone that has gone to another image. */
  drop(name: string, target: string): Promise<void> {
    return this.locked(async () => {
      if ((await this.targetOf(name)) === target) await unlessMissing(this.client.write("DELETE", this.path(name)));
    });
  }

  /** Deletes an image, and with it the aliases that still point to it. */
  deleteImage(fingerprint: string): Promise<void> {
    const path = imagePath(fingerprint, this.project);
    return this.locked(() => unlessMissing(this.client.write("DELETE", path)));
  }

  /** The server cannot delete an alias on condition, and one deploy may move an alias between two images. */
  private locked(work: () => Promise<void>): Promise<void> {
    return this.client.locks.hold(["image aliases"], work);
  }

  private path(name: string): string {
    return apiPath(["images", "aliases", name], { project: this.project });
  }
}
