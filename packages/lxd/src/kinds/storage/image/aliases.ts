import { apiPath, type Client, unlessMissing } from "../../../client/index.js";
import type { Fields } from "../../../model/fields.js";
import { inTurn } from "../../turns.js";
import { imagePath } from "./store.js";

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

  point(name: string, target: string): Promise<void> {
    const { client, project } = this;
    return this.inTurn(async () => {
      const alias = await client.find<Alias>(this.path(name));
      if (!alias) await client.write("POST", apiPath(["images", "aliases"], { project }), { name, target });
      else if (alias.target !== target)
        await client.write("PUT", this.path(name), { description: alias.description, target });
    });
  }

  /** Leaves an alias alone that has gone to another image. */
  drop(name: string, target: string): Promise<void> {
    return this.inTurn(async () => {
      if ((await this.targetOf(name)) === target) await unlessMissing(this.client.write("DELETE", this.path(name)));
    });
  }

  /** Deletes an image, and with it the aliases that still point to it. */
  deleteImage(fingerprint: string): Promise<void> {
    const path = imagePath(fingerprint, this.project);
    return this.inTurn(() => unlessMissing(this.client.write("DELETE", path)));
  }

  /** The server cannot delete an alias on condition, and one deploy may move an alias between two images. */
  private inTurn(work: () => Promise<void>): Promise<void> {
    return inTurn(this.client, "image aliases", work);
  }

  private path(name: string): string {
    return apiPath(["images", "aliases", name], { project: this.project });
  }
}
