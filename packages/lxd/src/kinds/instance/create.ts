import { LxdcdkError, type ResourceOptions } from "@lxdcdk/core/manifest";
import { apiPath, type ImageSource, unlessMissing } from "../../client/index.js";
import type { Body } from "../../model/body.js";
import { rootDiskOf } from "../../model/devices.js";
import { configField, isServerKey } from "../../model/fields.js";
import type { Live } from "../../model/live.js";
import { baselineOf, isMarkerKey } from "../../model/marker.js";
import {
  clearIntent,
  type Job,
  type Step,
  type Steps,
  useNewAddress,
  withDisk,
  withProgress,
} from "../../provider/job.js";
import { type Proposals, type Rule, refuse } from "../../provider/proposal.js";
import {
  type DesiredResource,
  isNew,
  isRunning,
  optionEdit,
  type Resource,
  startsEmpty,
  titleOf,
} from "../../provider/resource.js";
import { deleteSteps } from "../../provider/rest.js";
import {
  cameFrom,
  FETCHED,
  imagePath,
  imagesIn,
  isCache,
  pullImage,
  putImage,
  type StoredImage,
  whyNoImage,
} from "../image/store.js";
import { refuseMissingOriginal } from "../storage/original.js";
import { awaitHealthy } from "./health.js";
import { targetOf } from "./placement.js";
import { awaitIdle, mounting, start } from "./power.js";
import { expandOver, getsOwnRootDisk, hasNeverRun, isVirtualMachine, willRun } from "./state.js";

// Making an instance from its image or its original.

export const NEW_INSTANCE_RULES: Rule<DesiredResource>[] = [
  ...[refuseMissingImage, refuseMissingOriginal, noteFrozenOriginal].map(onlyIf(startsEmpty)),
  ...[refuseUnbootable, describeCreation].map(onlyIf(isNew)),
];

function onlyIf(applies: (resource: Resource) => boolean): (rule: Rule<DesiredResource>) => Rule<DesiredResource> {
  return (rule) => (resource) => (applies(resource) ? rule(resource) : []);
}

function* refuseMissingImage({ graph, address: { project }, desired }: DesiredResource): Proposals {
  const image = desired.manifest.options?.image;
  if (image === undefined || graph.find({ kind: "image", project, name: image })?.after) return;
  const message = graph.query(whyNoImage(image, project));
  if (message) yield refuse({ field: "image", message });
}

/** Where a pool has no snapshots of its own, the server freezes a running original for as long as the copy takes. */
function* noteFrozenOriginal({ graph, desired }: DesiredResource): Proposals {
  const copyOf = desired.manifest.options?.copyOf;
  if (!copyOf || copyOf.snapshot !== undefined) return;
  const original = graph.find({ kind: "instance", project: copyOf.project ?? desired.project, name: copyOf.name });
  if (!original || !isRunning(original)) return;
  yield { note: `The running ${titleOf(original)} may be frozen while it is copied. A snapshot's copy avoids that.` };
}

function* refuseUnbootable(resource: DesiredResource): Proposals {
  const { graph, desired } = resource;
  if (isVirtualMachine(resource) && !graph.server.drivers.includes("qemu")) {
    yield refuse({ message: "This server cannot run virtual machines: it has no qemu driver." });
  }
  if (rootDiskOf(expandOver(resource, resource.after, "after"))) return;
  // A new project's default profile is empty. Any other profile that is not found may have a root disk.
  const inNewProject = graph.find({ kind: "project", name: desired.project })?.action === "create";
  const hasAllProfiles = graph
    .links(resource, "after")
    .every(({ target, reference }) => target || reference.optional || (inNewProject && reference.name === "default"));
  if (!hasAllProfiles) return;
  const message = "Neither the instance nor any of its profiles has a root disk.";
  yield refuse({ field: "rootDisk", message, mend: 'Add rootDisk: { pool: "default" } to one of them.' });
}

function* describeCreation(resource: DesiredResource): Proposals {
  if (resource.action !== "create") return;
  const image = resource.restoration ? undefined : resource.desired.manifest.options?.image;
  // The plan calls it a container or a virtual machine already.
  const edits = resource.edits.filter(({ id }) => id !== "type");
  yield { edits: image === undefined ? edits : [optionEdit("image", undefined, image), ...edits] };
  if (!willRun(resource)) yield { note: "It is not started." };
}

export function createInstance(resource: DesiredResource): Steps {
  const { graph, live, desired, marker } = resource;
  const starts = willRun(resource);
  const isChecked = starts && desired.manifest.options?.waitFor !== undefined;
  const keepsConfig = desired.manifest.options?.copyOf?.keepConfig;
  const unfinished = { create: true, boot: isChecked ? "first" : undefined } as const;
  const recordBaseline: Step = (job) =>
    job.modify(({ marker, fields }) => ({
      marker: marker && { ...marker, baseline: baselineOf(fields, desired.fields) },
    }));
  return [
    ...(live ? [awaitIdle, ...deleteSteps(refuseIfStarted)] : []),
    useNewAddress,
    async (job) => postInstance(job, await job.bodyOf(desired.fields, { ...marker, unfinished })),
    // An OCI image adds its environment and entry point. Where the server adds nothing, the read is spared.
    (graph.server.extensions.has("instance_oci") || getsOwnRootDisk(resource) || keepsConfig) && recordBaseline,
    starts && mounting(resource, start),
    isChecked && awaitHealthy,
    (isChecked || !starts) && clearIntent,
  ];
}

async function refuseIfStarted(_job: Job, halfMade: Live): Promise<void> {
  if (!hasNeverRun(halfMade)) throw new LxdcdkError("It has been started since the plan was made. Deploy again.");
}

/** Creates the instance from its image or its original. `body` may give it another name than the planned one. */
export function postInstance(job: Job, body: Body): Promise<void> {
  const { address, desired } = job.resource;
  const { image, copyOf } = desired?.manifest.options ?? {};
  const path = apiPath(["instances"], { project: address.project, target: targetOf(job.resource) });
  const named = { name: address.name, ...body };
  const post = (request: Body): Promise<void> => job.client.write("POST", path, request, withProgress(job));
  if (copyOf) return postCopy(job, copyOf, named, post);
  if (image === undefined) return post({ source: { type: "none" }, ...named });
  return withImage(job, image, (source) => post({ source, ...named }));
}

/** After this many failed attempts to be first, the instances that are left each try for themselves. */
const FIRST_ATTEMPTS = 2;

/**
 * Where an image takes a download, one instance goes first and leaves it in the cache for the others:
 * the members of a cluster would each fetch it.
 */
async function withImage(job: Job, image: string, post: (source: ImageSource) => Promise<void>): Promise<void> {
  const source = await job.remotes.imageSource(image, job.client);
  if (source.server === undefined || isCached(job.resource, source)) return post(source);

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

function downloadKey({ resource }: Job, image: string): string {
  return JSON.stringify(["image", resource.address.project, image, typeOf(resource)]);
}

function typeOf({ after }: Resource): unknown {
  return after?.get("type") ?? "container";
}

function isCached(resource: Resource, source: ImageSource): boolean {
  return resource.graph.state.resources.some(
    ({ address, body }) => address.kind === "image" && cameFrom(body as StoredImage, source, typeOf(resource)),
  );
}

/** Brings an image onto the server, once for all instances that need it, and gives the source that names the copy. */
export async function fetchedImage(job: Job, image: string): Promise<ImageSource> {
  const source = await job.remotes.imageSource(image, job.client);
  if (source.server === undefined) return source;
  return { type: "image", fingerprint: await job.once(downloadKey(job, image), () => fetchOnce(job, source)) };
}

async function fetchOnce(job: Job, source: ImageSource): Promise<string> {
  const { client, resource } = job;
  const { project } = resource.address;
  const before = await imagesIn(client, project);
  const fingerprint = await pullImage(job, source, typeOf(resource), before);
  const existing = before.find((image) => image.fingerprint === fingerprint);
  if (existing && !existing.cached) return fingerprint;

  // From 5.21.2 on, LXD takes a pull as the wish to keep an image that it had only cached.
  const fetched = await client.get<StoredImage>(imagePath(fingerprint, project));
  if (fetched.cached) return fingerprint;
  await putImage(client, project, fetched, { properties: { ...fetched.properties, [FETCHED]: "true" } });
  // The server expires only what it cached itself.
  const outdated = before.filter(
    (image) => image !== existing && !image.cached && isCache(image) && cameFrom(image, source, fetched.type),
  );
  await Promise.all(
    outdated.map((image) => unlessMissing(client.write("DELETE", imagePath(image.fingerprint, project)))),
  );
  return fingerprint;
}

type CopyOf = NonNullable<ResourceOptions["copyOf"]>;

/**
 * The keys that describe the disk: its image, and how its files' owners are shifted. LXD 6.8 copies only what it is
 * sent.
 */
const DISK_KEYS = /^(image\..+|volatile\.(base_image|last_state\.idmap))$/;

/**
 * Without `keepConfig`, a copy takes the original's disk and nothing else. Most servers would add every key and
 * device that the request lacks, among them the original's addresses, ports and mounts, so the request cancels each.
 */
async function postCopy(
  job: Job,
  { name, snapshot, project, keepConfig }: CopyOf,
  body: Body,
  post: (request: Body) => Promise<void>,
): Promise<void> {
  const { client, resource } = job;
  const below = snapshot === undefined ? [] : ["snapshots", snapshot];
  const original = await client.get<Body>(
    apiPath(["instances", name, ...below], { project: project ?? resource.address.project }),
  );
  const config = Object.entries(original.config ?? {}).flatMap(([key, value]) => {
    if (!isServerKey(configField(key))) return [[key, keepConfig && !isMarkerKey(key) ? value : ""]];
    return DISK_KEYS.test(key) ? [[key, value]] : [];
  });
  const own = { ...(keepConfig && original.devices), ...body.devices };
  const devices = Object.keys(original.devices ?? {}).filter((device) => !Object.hasOwn(own, device));
  const root = rootDiskOf(expandOver(resource, resource.after, "after"));
  const standIn = async (device: string) =>
    [device, device === root?.name ? await job.resolve(Object.fromEntries(root.device)) : { type: "none" }] as const;

  const request = {
    ...body,
    source: { type: "copy", source: [name, snapshot].filter(Boolean).join("/"), project, instance_only: true },
    config: { ...Object.fromEntries(config), ...body.config },
    devices: { ...(Object.fromEntries(await Promise.all(devices.map(standIn))) as Body["devices"]), ...own },
  };
  const from = { ...resource.address, project: project ?? resource.address.project, name };
  // Of two copies that freeze the original at once, one fails.
  const use = original.status === "Stopped" ? "copy" : (`copy ${resource.address.name}` as const);
  await (snapshot === undefined ? withDisk(client, from, use, () => post(request)) : post(request));
  if (devices.length === 0) return;
  const copy = { ...resource.address, name: String(body.name) };
  const made = await job.api.read(client, copy);
  if (made) await job.api.write(client, copy, { ...made.value, devices: body.devices ?? {} }, made.etag);
}
