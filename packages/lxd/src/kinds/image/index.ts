import { CATALOG } from "@lxdcdk/core/catalog";
import { apiPath } from "../../client/index.js";
import { keyOf } from "../../model/address.js";
import type { Body } from "../../model/body.js";
import { configKeyOf, type FieldId, orUnset, sameValue, withWrites } from "../../model/fields.js";
import { markersAgree } from "../../model/marker.js";
import { type Found, isImplicit, type Listing } from "../../provider/kind.js";
import { listEverywhere } from "../../provider/listing.js";
import { recordedAddresses } from "../../provider/markers.js";
import { notice, type Proposals, refuse, requireAsset } from "../../provider/proposal.js";
import { type DesiredResource, isNew, optionEdit, type Resource, titleOf } from "../../provider/resource.js";
import { claimWholeKind, postNewName, type RestKind, restKind } from "../../provider/rest.js";
import { willRun } from "../instance/state.js";
import { whatIsMissing } from "../storage/original.js";
import {
  deleteImage,
  installImage,
  isAliasField,
  keepsOtherAliases,
  ownFingerprint,
  refusalOfForeign,
  sourceIn,
  updateImage,
} from "./steps.js";
import {
  Aliases,
  aliasesOf,
  hasOneArchitecture,
  imagePath,
  isCache,
  otherAliases,
  putImage,
  type StoredImage,
  whyNoImage,
} from "./store.js";

const isFingerprint = (name: string): boolean => /^[\da-f]{64}$/.test(name);

/**
 * An image is named by an alias, since its fingerprint is not known before it is fetched and changes with each update.
 * A foreign one is listed under each of its aliases, so that any of them can adopt it, or else under its fingerprint.
 */
export const image: RestKind = restKind(CATALOG.image, {
  impacts: [["none", ["*"]]],
  schema: {
    inherited({ live }) {
      const isOwnProperty = (id: FieldId): boolean =>
        id === "description" || id === "alias_descriptions" || configKeyOf(id) !== undefined;
      const fields = [...(live?.fields ?? [])].filter(([id]) => isOwnProperty(id) && !live?.marker?.declared[id]);
      return { source: "came with the image", fields: new Map(fields) };
    },
    // The descriptions of other aliases are left alone.
    storedAs: (id, wanted, actual, codeChanged) =>
      id === "alias_descriptions" &&
      !codeChanged &&
      Object.entries(wanted ?? {}).every(([alias, text]) => Reflect.get(Object(actual), alias) === text),
  },
  api: {
    url: ({ name, project }) =>
      isFingerprint(name) ? imagePath(name, project) : apiPath(["images", "aliases", name], { project }),
    list: listImages,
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
  },
  serverMade: { isImplicit: ({ body }) => body.isCache === true },
  references: {
    aliases: otherAliases,
    of(_spec, desired) {
      const source = sourceIn(desired?.manifest);
      if (!source || !("instance" in source)) return [];
      // The instance is in the declared project, even if that keeps its images in the default one.
      const instance = {
        kind: "instance",
        project: desired?.project,
        name: source.instance,
        field: ["instance"],
        optional: true,
      };
      if (!source.snapshot) return [instance];
      return [instance, { ...instance, kind: "instance-snapshot", parent: source.instance, name: source.snapshot }];
    },
  },
  review: {
    desired: [keepForeignAliases, fetchAgainIfChanged, refuseBadSource, requireFiles, recordFingerprint],
    final: [refuseSharedAliases],
    // Which image a source gives is known only once it is fetched.
    claims: claimWholeKind,
  },
  attributes: {
    read({ attribute, key }, { body }) {
      const value = attribute === "config" ? body.config?.[key ?? ""] : body[attribute];
      return typeof value === "string" ? { value } : { missing: `has no ${key ?? attribute}` };
    },
    mayChange: ({ attribute }, resource) => isNew(resource) || (attribute === "config" && resource.edits.length > 0),
  },
  async rename(job) {
    const aliases = new Aliases(job.client, job.address.project);
    const fingerprint = await aliases.targetOf(job.address.name);
    // The new name may be one of its other aliases so far.
    if (fingerprint) await aliases.drop(job.resource.address.name, fingerprint);
    await postNewName(job);
  },
  create: (resource) => [(job) => installImage(job, resource)],
  replace: (resource) => image.create(resource),
  update: updateImage,
  delete: () => [deleteImage],
});

async function listImages(listing: Listing): Promise<Found[]> {
  const [found, recorded] = await Promise.all([listEverywhere(image, listing), recordedAddresses(listing, image.name)]);
  const owned = new Set(recorded.map(keyOf));
  return found.flatMap(({ address, body }) => {
    const stored = body as StoredImage;
    const aliases = aliasesOf(stored);
    const main = aliases.filter((name) => owned.has(keyOf({ ...address, name })));
    const names = [main, aliases, [address.name]].find(({ length }) => length > 0) ?? [];
    return names.map((name) => ({ address: { ...address, name }, body: bodyOf(stored, [name, ...main]) }));
  });
}

/** An image's body, with its properties as `config`, so that they are compared one by one. */
function bodyOf(stored: StoredImage, names: readonly string[]): Body {
  const { description, ...config } = stored.properties ?? {};
  const aliases = aliasesOf(stored).filter((alias) => !names.includes(alias));
  const described = (stored.aliases ?? []).flatMap((alias) =>
    alias.description ? [[alias.name, alias.description]] : [],
  );
  const alias_descriptions = described.length > 0 ? Object.fromEntries(described) : undefined;
  return { ...stored, description, config, aliases, alias_descriptions, isCache: isCache(stored) };
}

/** The aliases are compared as one list, so `drift: "keep"` has to tell those of the stack from the others. */
function* keepForeignAliases({ live, desired, before, after, edits, marker }: DesiredResource): Proposals {
  if (!live || !before || !after || !keepsOtherAliases(desired) || desired.ignores("aliases")) return;
  const wanted = otherAliases(desired.fields);
  const record = desired.adopts ? undefined : live.marker;
  const own = record?.aliases ?? wanted;
  const foreign = ownFingerprint(live) === live.body.fingerprint ? otherAliases(before) : [];
  const all = [...new Set([...wanted, ...foreign.filter((alias) => !own.includes(alias))])]
    .filter((alias) => alias !== desired.manifest.name)
    .sort();
  const isEdited = record?.declared.aliases !== undefined && record.declared.aliases !== marker.declared.aliases;
  const unknown = isEdited && !record.aliases ? all.filter((alias) => !wanted.includes(alias)) : [];
  if (unknown.length > 0) {
    const message = `Nothing records whether the stack declared ${unknown.join(", ")}, so it is kept.`;
    yield notice({ field: "aliases", message, mend: "Delete with the server's client what is no longer wanted." });
  }
  const isSame = sameValue(all, before.get("aliases"));
  yield {
    edits: edits.flatMap((edit) => (edit.id !== "aliases" ? edit : isSame ? [] : { ...edit, after: all })),
    after: withWrites(after, [{ id: "aliases", after: orUnset(all) }]),
  };
}

function* fetchAgainIfChanged({ live, edits, action }: Resource): Proposals {
  const own = ownFingerprint(live);
  const isAliasTaken = live && !live.gone && own !== undefined && own !== live.body.fingerprint;
  // Where the alias names someone else's image, the differences from that image mean nothing.
  if (isAliasTaken) yield { edits: [{ ...optionEdit("fingerprint", live.body.fingerprint, own), cause: "drift" }] };
  else yield { edits: edits.map((edit) => (isAliasField(edit.id) ? { ...edit, virtual: true } : edit)) };
  if (isAliasTaken || action === "replace" || (action !== "create" && edits.some(({ id }) => id === "source"))) {
    yield { action: "replace", note: "Instances that were made from it stay as they are." };
  }
}

/** An automatic update changes the fingerprint, which is no reason to write the marker. */
function recordFingerprint({ action, edits, hasWork, live, desired, marker }: DesiredResource): Proposals {
  const { image, aliases } = live?.marker ?? {};
  const isWritten =
    action !== undefined || edits.length > 0 || hasWork || !markersAgree(live?.marker, { ...marker, image, aliases });
  if (!isWritten) return [{ marker: { image, aliases } }];
  const own = keepsOtherAliases(desired) ? otherAliases(desired.fields) : undefined;
  return [{ marker: { image: ownFingerprint(live), aliases: own } }];
}

function* refuseBadSource(resource: DesiredResource): Proposals {
  if (!isNew(resource)) return;
  const { graph, desired } = resource;
  const source = sourceIn(desired.manifest);
  if (!source) yield refuse({ message: "The image has no source." });
  else if ("image" in source) {
    const message = graph.query(whyNoImage(source.image, resource.address.project, "elsewhere"));
    if (message) yield refuse({ field: "from", message });
    else if (source.architecture && graph.query(hasOneArchitecture(source.image))) {
      const message = "Only on a simplestreams remote does an alias name several architectures.";
      yield refuse({
        field: "architecture",
        message,
        mend: "Give the alias or fingerprint of that architecture's image.",
      });
    }
  } else if ("instance" in source) {
    const address = { kind: "instance", project: desired.project, name: source.instance };
    const missing = whatIsMissing(graph, address, source.snapshot);
    const instance = graph.find(address);
    if (missing) yield refuse({ field: "instance", message: missing });
    else if (instance && source.snapshot === undefined && willRun(instance)) {
      const message = `The server cannot publish the running ${titleOf(instance)}.`;
      yield refuse({ field: "instance", message, mend: "Publish a snapshot of it, or stop it." });
    }
  } else if (source.rootfs === undefined) {
    // The fingerprint of an image in one file is that file's hash.
    const holder = othersInProject(resource).find(({ live }) => live?.body.fingerprint === source.asset)?.live;
    if (!holder || isImplicit(image, holder)) return;
    const { name } = holder.address;
    const refusal = refusalOfForeign(resource, source.asset, name === source.asset ? [] : [name]);
    if (refusal) yield refuse({ field: "file", ...refusal });
  }
}

/** An alias may move between images of the app, but is never taken from one that keeps it. */
function* refuseSharedAliases(resource: Resource): Proposals {
  if (!resource.desired) return;
  const own = ownFingerprint(resource.live);
  const others = othersInProject(resource).filter(({ after, live, desired }) => {
    return after && (desired || own === undefined || live?.body.fingerprint !== own);
  });
  for (const alias of [resource.address.name, ...otherAliases(resource.desired.fields)]) {
    const holder = others.find(({ address, after }) => address.name === alias || otherAliases(after).includes(alias));
    if (!holder) continue;
    const message = `The alias "${alias}" belongs to the ${titleOf(holder)}.`;
    yield refuse({ field: "aliases", message, mend: "Remove it from one of them." });
  }
}

function othersInProject(resource: Resource): Resource[] {
  return resource.graph
    .all("image")
    .filter((other) => other !== resource && other.address.project === resource.address.project);
}

function requireFiles(resource: DesiredResource): Proposals {
  const source = sourceIn(resource.desired.manifest);
  const files = source && "asset" in source && isNew(resource) ? [source.asset, source.rootfs ?? []].flat() : [];
  return files.flatMap((sha256) => [...requireAsset(resource, sha256)]);
}
