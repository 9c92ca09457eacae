import { type Address, keyOf, within } from "../model/address.js";
import type { Body } from "../model/body.js";
import { groupBy, oncePer } from "../model/collections.js";
import { assetIfAny, type Live } from "../model/live.js";
import { MARKER_KEY, parseMarker } from "../model/marker.js";
import type { Kind } from "../provider/kind.js";
import { formerContentsOf, knownByMarker, liveOf } from "../provider/markers.js";
import { type Desired, isKept, type Restoration, startsEmpty, titleOf } from "../provider/resource.js";
import { snapshotsOf } from "../provider/snapshots.js";
import type { PlanContext, PlannedStack, Rollback } from "./context.js";
import type { Draft } from "./draft.js";
import type { ResourceGraph } from "./graph.js";

// Decides which instances and volumes get their data back: from a backup, a snapshot, or an instance that was kept.

/** It runs before the files and commands of an instance are matched, since their markers come back with it. */
export function chooseRestoration(context: PlanContext, stack: PlannedStack, { manifest }: Desired): void {
  const draft = context.desired.get(manifest.path);
  if (!draft?.desired || !stack.selected || draft.desired.adopts) return;
  draft.restoration = stack.rollback
    ? inRollback(draft, draft.desired, stack.rollback)
    : inBackup(context, draft, draft.desired);
  draft.restoration ??= inFile(draft, draft.desired);
  if (draft.restoration && draft.kind.power) takeFormerContents(draft, draft.desired, draft.restoration.former);
}

function inBackup({ request }: PlanContext, { live, kind }: Draft, { manifest }: Desired): Restoration | undefined {
  if (!request.backup || (live && !live.gone)) return undefined;
  const [archive] = [manifest.path, manifest.lifecycle?.movedFrom].flatMap(
    (path) => request.backup?.archives.find((each) => each.path === path && each.address.kind === kind.name) ?? [],
  );
  return archive && { archive, former: asItWas(kind, archive.address, archive.body) };
}

function inFile(
  { live, kind, graph, address }: Draft,
  { manifest: { path, options } }: Desired,
): Restoration | undefined {
  const sha256 = options?.fromBackup;
  if (sha256 === undefined || (live && !live.gone)) return undefined;
  const file = assetIfAny(graph.state, sha256) ?? `assets/${sha256}`;
  return {
    archive: { path, address, body: {}, isOpaque: true, file, size: 0, sha256 },
    former: liveOf(kind, address, {}),
  };
}

function inRollback(draft: Draft, desired: Desired, rollback: Rollback): Restoration | undefined {
  const { kind, graph, live, before } = draft;
  const kept = keptToReturn(draft, desired, rollback);
  const source = kept?.live ?? (before && live);
  if (!source) return undefined;
  // A stop deletes an ephemeral instance.
  const isDue =
    rollback.snapshots !== undefined && !source.body.ephemeral && (kept || source.marker?.rollback !== rollback.id);
  const snapshots = (isDue && graph.query(snapshotsOf(kind, source.address))) || [];
  const index = snapshots.findIndex(({ name }) => rollback.snapshots?.includes(name));
  const found = snapshots[index];
  if (!found) return kept && { kept, former: source };
  const snapshot = { name: found.name, newer: snapshots.slice(index + 1).map(({ name }) => name) };
  // Restoring a volume leaves its config alone.
  return { kept, snapshot, former: kind.power ? asItWas(kind, source.address, found) : source };
}

/** A resource as an archive or a snapshot has it, at the address that it had then. */
function asItWas(kind: Kind, fallback: Address, body: Body): Live {
  return liveOf(kind, parseMarker(body.config?.[MARKER_KEY])?.at ?? fallback, body);
}

const keptByPath = oncePer((graph: ResourceGraph) =>
  groupBy(graph.resources.filter(isKept), ({ live }) => live?.marker?.path),
);

/** The kept instances that a desired one was rebuilt from, the most recently kept first. */
export function keptFor({ graph, live }: Draft, { manifest, stack, home }: Desired): Draft[] {
  const paths = new Set([manifest.path, manifest.lifecycle?.movedFrom, live?.marker?.path]);
  const timeOf = ({ live }: Draft): string => `${live?.marker?.kept?.after ?? ""} ${live?.body.created_at}`;
  return [...paths]
    .flatMap((path) => keptByPath(graph).get(path) ?? [])
    .filter(({ live }) => live?.marker?.stack === stack && live.marker.home === home)
    .sort((one, other) => (timeOf(one) < timeOf(other) ? 1 : -1));
}

/** The kept instance that was in service at the deploy to go back to, unless the present one was. */
function keptToReturn(draft: Draft, desired: Desired, { target }: Rollback): Draft | undefined {
  if (!draft.kind.power || !target) return undefined;
  const image = desired.manifest.options?.image;
  const createdAt = ({ live }: Draft): number => Date.parse(String(live?.body.created_at));
  const hasImage = ({ live }: Draft): boolean => live?.marker?.image === image || desired.ignores("image");
  const [oldest] = keptFor(draft, desired)
    .filter((kept) => (kept.live?.marker?.kept?.after ?? "") >= target.time && hasImage(kept))
    .filter(({ address }) => address.project === draft.address.project)
    .sort((one, other) => createdAt(one) - createdAt(other));
  return oldest && (!draft.before || !hasImage(draft) || createdAt(oldest) < createdAt(draft)) ? oldest : undefined;
}

const hostedByParent = oncePer((graph: ResourceGraph) =>
  groupBy(
    graph.resources.filter(({ kind }) => kind.facts.markerHost === "parent"),
    ({ address: { project, parent }, kind }) =>
      keyOf({ kind: kind.facts.parentKind ?? "", project, name: parent ?? "" }),
  ),
);

/** Plans the instance's files and commands from the markers that it will have once it is restored. */
function takeFormerContents(instance: Draft, { app, stack, home }: Desired, former: Live): void {
  const { graph, live, address } = instance;
  const at = live?.address ?? address;
  const present = hostedByParent(graph).get(keyOf(at)) ?? [];
  const outlives = (draft: Pick<Draft, "kind" | "address">): boolean =>
    draft.kind.review?.outlivesRestore?.(draft.address, instance) ?? false;
  const coming = formerContentsOf(graph.kinds, former).flatMap((marker) => {
    const kind = graph.kinds.get(marker.at.kind);
    const place = within(at, marker.at);
    // A backup may be restored into another project, and by an app that has been given a name since.
    const owner = marker.stack === stack ? { app, home } : {};
    return outlives({ kind, address: place }) ? [] : knownByMarker(kind, place, { ...marker, ...owner, at: place });
  });
  graph.replaceContents(instance, new Set(present.filter((draft) => !outlives(draft))), coming);
}

/** Says what a rollback or a restore cannot bring back. */
export function noticeLosses(context: PlanContext): void {
  const { stacks, backup } = context.request;
  const drafts = [...context.desired.values()].filter(({ selected, kind }) => selected && kind.facts.holdsData);
  for (const draft of drafts.filter((each) => startsEmpty(each) && each.desired?.rollback !== undefined)) {
    const message = `The ${titleOf(draft)} as it was no longer exists. It is created again, without its data.`;
    draft.graph.notice(draft, { message, mend: "If you have a backup, deploy with --restore-from instead." });
  }
  for (const draft of backup ? drafts.filter(({ kind }) => kind.snapshots) : []) {
    const isArchived = backup?.archives.some(({ path }) => path === draft.desired?.manifest.path);
    if (startsEmpty(draft) && draft.action === "create")
      draft.graph.notice(draft, { message: "The backup does not hold it, so it is created again." });
    else if (isArchived && !draft.restoration)
      draft.graph.notice(draft, { message: "It exists, so it is not restored from the backup." });
  }

  for (const { manifest, rollback } of stacks.filter((stack) => stack.rollback?.snapshots)) {
    const [first] = rollback?.snapshots ?? [];
    const own = drafts.filter(({ desired }) => desired?.stack === manifest.name);
    const isRestored = ({ restoration, live }: Pick<Draft, "restoration" | "live">): boolean =>
      restoration?.snapshot !== undefined || live?.marker?.rollback === rollback?.id;
    if (!own.some(isRestored)) {
      const message = `None of the snapshots "${first}" is left, so there is no data to go back to.`;
      context.problems.push({ path: manifest.name, message, mend: "Roll back without --data, or restore a backup." });
      continue;
    }
    const mounted = own.flatMap((draft) => (draft.restoration && draft.kind.snapshots?.mounted?.(draft)) || []);
    for (const volume of new Set(mounted.filter((each) => each.before && !isRestored(each)))) {
      const message = `The ${titleOf(volume)} keeps its data as it is: it is not this stack's, or has no snapshot "${first}".`;
      const mend = "If it has that snapshot, stop what mounts it, and restore it with the server's client.";
      context.notices.push({ path: manifest.name, message, mend });
    }
    if (rollback?.uncovered === undefined || own.every(isRestored)) continue;
    const message = `Entry ${rollback.uncovered} took no snapshots. What it and later deploys did to data that is not restored here stays.`;
    context.notices.push({ path: manifest.name, message });
  }
}
