import { LxdcdkError } from "@lxdcdk/core/manifest";
import { configField, type Fields } from "../../../model/fields.js";
import type { Live } from "../../../model/live.js";
import type { Draft, Remark } from "../../draft.js";
import type { Job } from "../../job.js";
import { planned, relocateIfMoved } from "../../procedures.js";
import { changedSincePlan } from "../../recheck.js";
import { Aliases, otherAliases } from "./aliases.js";
import { bringImage } from "./source.js";
import { aliasesOf, FETCHED, imagesIn, isCache, type StoredImage } from "./store.js";

/** The image that a stack brought. It is not the one under the alias if someone has pointed that elsewhere. */
export function ownFingerprint(live: Live | undefined): string | undefined {
  const marker = live?.marker;
  if (!live || live.gone) return marker?.image;
  const isFollowing = live.body.auto_update === true && marker?.declared.auto_update !== undefined;
  return isFollowing || marker?.image === undefined ? (live.body.fingerprint as string | undefined) : marker.image;
}

/** A project holds any content once, so taking it would take it from whoever put it there. */
export function takenObjection(
  { live, address, declared }: Draft,
  fingerprint: string,
  aliases: string[],
): Remark | undefined {
  const wanted = [address.name, ...otherAliases(declared?.wanted)];
  const isLeftOver = live?.marker?.unfinished?.create && aliases.every((alias) => wanted.includes(alias));
  if (isLeftOver || fingerprint === ownFingerprint(live)) return undefined;
  const known = aliases.length > 0 ? `"${aliases[0]}"` : fingerprint.slice(0, 12);
  return {
    message: `Project "${address.project}" already has this image, as ${known}.`,
    mend: `Use that one, or give it the alias "${address.name}" and deploy with --adopt.`,
  };
}

/** Brings the image in and points the aliases at it. An image that it replaces goes last. */
export async function installImage(job: Job): Promise<void> {
  const { draft, client } = job;
  const { declared, marker } = planned(draft);
  const { project } = draft.address;
  const former = ownFingerprint(draft.live);
  const before = await imagesIn(client, project);
  await refuseNewAliases(job, before);
  await job.intend({ create: true });
  const fingerprint = await bringImage(job, before);
  const existing = before.find((image) => image.fingerprint === fingerprint);
  await refuseIfTaken(job, existing);

  await moveAliases(job, fingerprint, declared.wanted);
  const old = job.address;
  job.arrived();
  if (former !== undefined && former !== fingerprint) await new Aliases(client, old.project).deleteImage(former);
  const ids = [...draft.kind.fields, configField(FETCHED), ...declared.wanted.keys()];
  await job.revise(draft, () => ({
    changes: ids
      .filter((id) => id !== "source" && id !== "aliases")
      .map((id) => ({ id, after: declared.wanted.get(id) })),
    marker: { ...marker, image: fingerprint, baseline: undefined },
  }));
}

export async function updateImage(job: Job): Promise<void> {
  if (job.draft.edits.some(({ id }) => id === "aliases")) {
    await refuseNewAliases(job, await imagesIn(job.client, job.draft.address.project));
  }
  await relocateIfMoved(job);
  const live = await job.confirm();
  if (live) await moveAliases(job, String(live.body.fingerprint), job.draft.after);
  await job.commit();
}

/** Fails if an alias that the image is to get has been given to another image since the plan was made. */
async function refuseNewAliases({ draft }: Job, images: readonly StoredImage[]): Promise<void> {
  const { scene, address, declared } = draft;
  const listed = scene
    .all(address.kind)
    .flatMap(({ live }) => (live && live.address.project === address.project ? live : []));
  const known = new Set(listed.flatMap((live) => [live.address.name, ...otherAliases(live.fields)]));
  const others = images.filter(({ fingerprint }) => fingerprint !== ownFingerprint(draft.live)).flatMap(aliasesOf);
  const taken = [address.name, ...otherAliases(declared?.wanted)].find(
    (name) => others.includes(name) && !known.has(name),
  );
  if (taken !== undefined) throw changedSincePlan(draft, `cannot get the alias "${taken}": another image has got it`);
}

/** Points the image's name and these fields' aliases at it, and drops those that it had besides. */
async function moveAliases({ client, draft }: Job, fingerprint: string, fields: Fields | undefined): Promise<void> {
  const aliases = new Aliases(client, draft.address.project);
  const wanted = [draft.address.name, ...otherAliases(fields)];
  for (const alias of wanted) await aliases.point(alias, fingerprint);
  const former = [draft.live?.address.name ?? [], otherAliases(draft.before)].flat();
  for (const alias of former) if (!wanted.includes(alias)) await aliases.drop(alias, fingerprint);
}

async function refuseIfTaken(job: Job, existing: StoredImage | undefined): Promise<void> {
  if (!existing || isCache(existing)) return;
  const objection = takenObjection(job.draft, existing.fingerprint, aliasesOf(existing));
  if (!objection) return;
  // The next run must not take the image for something that this one left behind.
  await job.finish();
  throw new LxdcdkError(objection);
}

export async function removeImage(job: Job): Promise<void> {
  const live = await job.confirm();
  const own = ownFingerprint(live ?? job.draft.live);
  const aliases = new Aliases(job.client, job.address.project);
  if (own !== undefined) await aliases.deleteImage(own);
  if (live && live.body.fingerprint !== own) await aliases.drop(job.address.name, String(live.body.fingerprint));
}
