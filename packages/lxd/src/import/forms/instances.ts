import { type StoredImage, withoutCredentials } from "../../kinds/image/store.js";
import { isUp } from "../../kinds/instance/state.js";
import type { Resource } from "../../provider/resource.js";
import { catalogProps, type Form } from "../form.js";
import type { ImageRemotes, Reader } from "../reader.js";
import type { Expression } from "../syntax.js";

const storedAs = ({ live }: Resource): StoredImage => live?.body as StoredImage;
const hasAlias = (resource: Resource): boolean => resource.address.name !== storedAs(resource).fingerprint;

/** As in `images:debian/12`. */
function originOf(resource: Resource, remotes: ImageRemotes): string | undefined {
  const source = storedAs(resource).update_source;
  const remote = remotes(withoutCredentials(source?.server) ?? "");
  return remote && source?.alias ? `${remote}:${source.alias}` : undefined;
}

const image: Form = {
  // An image is listed once for each alias, and is imported under the first.
  skips: ({ address, before }) => ((before?.get("aliases") ?? []) as string[]).some((alias) => alias < address.name),
  obstacle(resource, remotes) {
    if (!hasAlias(resource)) return "it has no alias";
    const server = withoutCredentials(storedAs(resource).update_source?.server);
    if (!server) return "the server does not record where it came from";
    return originOf(resource, remotes) ? undefined : `no remote has the address ${server}`;
  },
  props: (reader) => ({
    from: originOf(reader.resource, reader.writer.remotes),
    type: storedAs(reader.resource).type === "virtual-machine" ? "virtual-machine" : undefined,
    ...catalogProps(reader),
  }),
};

const instance: Form = {
  construct: ({ before }) => (before?.get("type") === "container" ? undefined : "VirtualMachine"),
  props(reader) {
    const { live } = reader.resource;
    const image = imageOf(reader);
    const names = reader.field<string[]>("profiles") ?? [];
    const given =
      names.length === 1 && names[0] === "default" ? undefined : names.map((name) => reader.ref("profile", name));
    const { profiles, ephemeral, ...settings } = catalogProps(reader, {
      profiles: () => given,
      ...(reader.field("type") !== "container" && { privileged: () => undefined }),
    });
    // With `running: true`, a deploy would unfreeze a frozen instance.
    const running = live?.body.status === "Frozen" ? "unmanaged" : live && isUp(live);
    return {
      image,
      profiles,
      ephemeral,
      running: running === (image !== undefined) ? undefined : running,
      ...settings,
    };
  },
};

export const INSTANCE_FORMS: Record<string, Form> = { image, instance };

/** What the builds of one image have in common. */
const EDITION = ["os", "release", "variant", "architecture"];

/** The best name for the image that an instance was made from. */
function imageOf(reader: Reader): Expression | undefined {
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
