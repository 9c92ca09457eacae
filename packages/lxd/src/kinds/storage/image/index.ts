import { apiPath } from "../../../client/index.js";
import { keyOf } from "../../../model/address.js";
import { type Body, configKeyOf } from "../../../model/fields.js";
import { defineKind } from "../../define.js";
import { isNew } from "../../draft.js";
import type { Kind } from "../../kind.js";
import { listEverywhere } from "../../listing.js";
import { recordedAddresses } from "../../recorded.js";
import { Aliases, otherAliases } from "./aliases.js";
import { installImage, removeImage, updateImage } from "./apply.js";
import { refuseSharedAliases, reviewImage } from "./review.js";
import { declaredSource } from "./source.js";
import { aliasesOf, imagePath, isCache, putImage, type StoredImage } from "./store.js";

const isFingerprint = (name: string): boolean => /^[\da-f]{64}$/.test(name);

/**
 * An image goes by an alias, since its fingerprint is not known before it is fetched and changes with each update.
 * A foreign one is listed under each of its aliases, so that any of them can adopt it, or else under its fingerprint.
 */
export const image: Kind = defineKind({
  name: "image",
  noun: "image",
  scope: "project",
  feature: "features.images",
  markerHost: "ledger",
  collection: () => ["images"],
  url: ({ name, project }) =>
    isFingerprint(name) ? imagePath(name, project) : apiPath(["images", "aliases", name], { project }),
  movable: ["name"],
  fields: ["aliases", "public", "auto_update"],
  impacts: [["none", ["*"]]],
  aliases: otherAliases,
  isIncidental: ({ body }) => body.isCache === true,

  async list(listing) {
    const [found, recorded] = await Promise.all([
      listEverywhere(image, listing, "fingerprint"),
      recordedAddresses(listing, image.name),
    ]);
    const owned = new Set(recorded.map(keyOf));
    return found.flatMap(({ address, body }) => {
      const stored = body as StoredImage;
      const aliases = aliasesOf(stored);
      const main = aliases.filter((name) => owned.has(keyOf({ ...address, name })));
      const names = [main, aliases, [address.name]].find(({ length }) => length > 0) ?? [];
      return names.map((name) => ({ address: { ...address, name }, body: bodyOf(stored, [name, ...main]) }));
    });
  },

  references(_spec, resource) {
    const source = declaredSource(resource);
    if (!source || !("instance" in source)) return [];
    const common = { field: ["instance"], optional: true };
    return [
      { kind: "instance", name: source.instance, ...common },
      ...(source.snapshot
        ? [{ kind: "instance-snapshot", parent: source.instance, name: source.snapshot, ...common }]
        : []),
    ];
  },

  inherited({ live }) {
    const isOwnProperty = (id: string): boolean => id === "description" || configKeyOf(id) !== undefined;
    const fields = [...(live?.fields ?? [])].filter(([id]) => isOwnProperty(id) && !live?.marker?.declared[id]);
    return { source: "came with the image", fields: new Map(fields) };
  },

  review: reviewImage,
  verify: refuseSharedAliases,
  attribute: ({ attribute, key }, { body }) => {
    const value = attribute === "config" ? body.config?.[key ?? ""] : body[attribute];
    return typeof value === "string" ? { value } : { missing: `has no ${key ?? attribute}` };
  },
  unsettles: ({ attribute }, draft) => isNew(draft) || (attribute === "config" && draft.edits.length > 0),

  async read(client, { name, project }) {
    const fingerprint = isFingerprint(name) ? name : await new Aliases(client, project).targetOf(name);
    const found = fingerprint && (await client.read<StoredImage>(imagePath(fingerprint, project)));
    return found ? { value: bodyOf(found.value, [name]), etag: found.etag } : undefined;
  },

  async write(client, { name, project }, body, etag) {
    const fingerprint = (await new Aliases(client, project).targetOf(name)) ?? name;
    const stored = await client.get<StoredImage>(imagePath(fingerprint, project));
    const properties = { ...body.config, ...(body.description && { description: body.description }) };
    const settings = { public: body.public === true, auto_update: body.auto_update === true, properties };
    await putImage(client, project, stored, settings, etag);
  },

  async relocate({ client, address, draft }) {
    const aliases = new Aliases(client, address.project);
    const fingerprint = await aliases.targetOf(address.name);
    // The new name may be one of its other aliases so far.
    if (fingerprint) await aliases.drop(draft.address.name, fingerprint);
    await client.write("POST", image.url(address), { name: draft.address.name });
  },

  create: installImage,
  update: updateImage,
  replace: installImage,
  remove: removeImage,
});

/** Properties stand in for config, so that they are compared one by one. */
function bodyOf(stored: StoredImage, names: readonly string[]): Body {
  const { description, ...config } = stored.properties ?? {};
  const aliases = aliasesOf(stored).filter((alias) => !names.includes(alias));
  return { ...stored, description, config, aliases, isCache: isCache(stored) };
}
