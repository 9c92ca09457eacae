import type { StoredImage } from "../../kinds/image/store.js";
import type { Resource } from "../../provider/resource.js";
import { type Form, type ImageRemotes, namesWithout } from "../form.js";
import type { Reader } from "../reader.js";
import type { Expression } from "../syntax.js";

const storedAs = ({ live }: Resource): StoredImage => live?.body as StoredImage;
const hasAlias = (resource: Resource): boolean => resource.address.name !== storedAs(resource).fingerprint;

/** As in `images:debian/12`. */
function originOf(resource: Resource, remotes: ImageRemotes): string | undefined {
  const source = storedAs(resource).update_source;
  const remote = source && remotes(source.server);
  return remote && source.alias ? `${remote}:${source.alias}` : undefined;
}

export const image: Form = {
  construct: "Image",
  // It is listed under each of its aliases, and the first stands for all.
  isNoise: ({ address, before }) => ((before?.get("aliases") ?? []) as string[]).some((alias) => alias < address.name),
  obstacle(resource, remotes) {
    if (!hasAlias(resource)) return "it has no alias";
    const server = storedAs(resource).update_source?.server;
    if (!server) return "the server does not record where it came from";
    return originOf(resource, remotes) ? namesWithout(/[\s:]/)(resource) : `no remote has the address ${server}`;
  },
  props: (reader) => ({
    from: originOf(reader.resource, reader.writer.remotes),
    type: storedAs(reader.resource).type === "virtual-machine" ? "virtual-machine" : undefined,
    aliases: reader.field<string[]>("aliases"),
    public: reader.field<boolean>("public"),
    autoUpdate: reader.field<boolean>("auto_update"),
  }),
};

/** What the builds of one image have in common. */
const EDITION = ["os", "release", "variant", "architecture"];

/** The best name for the image that an instance was made from. */
export function imageOf(reader: Reader): Expression | undefined {
  const { resource, writer } = reader;
  const config = resource.live?.body.config ?? {};
  const fingerprint = config["volatile.base_image"];
  if (!fingerprint) return undefined;

  const visible = resource.graph.all("image").filter((each) => each.before && reader.find("image", each.address.name));
  const isSuccessor = ({ properties, type }: StoredImage): boolean =>
    type === resource.before?.get("type") &&
    Boolean(properties?.release) &&
    EDITION.every((property) => properties?.[property] === config[`image.${property}`]);
  const same = visible.filter((each) => storedAs(each).fingerprint === fingerprint);
  // An automatic update deletes the build that it replaces.
  const candidates = same.length > 0 ? same : visible.filter((each) => isSuccessor(storedAs(each)));

  const aliased = candidates.find((each) => hasAlias(each) && reader.find("image", each.address.name) === each);
  if (aliased) return reader.ref("image", aliased.address.name);
  const origin = candidates.map((each) => originOf(each, writer.remotes)).find(Boolean);
  if (origin) return origin;
  const known = config["image.description"] ? ` (${config["image.description"]})` : "";
  writer.notice({
    field: "image",
    message: `Its image${known} ${same.length > 0 ? "has no alias" : "is no longer on the server"}, so it is given by fingerprint.`,
    mend: "If you want another name there, write it before you adopt: changing `image` later rebuilds the instance.",
  });
  return fingerprint.slice(0, 12);
}
