import type { ResourceManifest } from "@lxdcdk/core/manifest";
import { keyMatcher, pathMatcher } from "@lxdcdk/core/manifest";
import { type Declared, type Draft, titleOf } from "../kinds/draft.js";
import { landingProject } from "../kinds/enclosure.js";
import { featureOf } from "../kinds/feature.js";
import { within } from "../kinds/hosting.js";
import { KINDS, kindOf } from "../kinds/index.js";
import type { Kind } from "../kinds/kind.js";
import { type Address, keyOf } from "../model/address.js";
import { append, groupBy } from "../model/collections.js";
import { configKeyOf, deviceOf, flatten, labelOf, pathOf } from "../model/fields.js";
import { isOfOtherApp } from "./app-name.js";
import type { Cast } from "./cast.js";
import type { SitedStack } from "./request.js";
import type { ServerScene } from "./scene.js";

/** A declared resource that has yet to meet its draft. */
interface Candidate {
  readonly stack: SitedStack;
  readonly kind: Kind;
  readonly address: Address;
  /** Where it is now if only its parent moves. */
  readonly present: Address;
  readonly declared: Declared;
}

/** Gives every declared resource a draft: that of the live resource that it stands for, or a new one. */
export function matchDeclared(cast: Cast): void {
  const { stacks, options } = cast.request;
  const [mustReplace, mayRestart] = [pathMatcher(options.replace), pathMatcher(options.restart)];
  const declarations = stacks.flatMap((stack) => stack.manifest.resources.map((resource) => ({ stack, resource })));
  const byKind = groupBy(declarations, ({ resource }) => kindOf(resource.kind));

  // Where a resource lands depends on its project and its parent, whose kinds come first.
  for (const kind of KINDS.values()) {
    for (const [world, group] of groupBy(byKind.get(kind) ?? [], ({ stack }) => stack.world)) {
      const scene = cast.sceneOf(world);
      const candidates = group.map(({ stack, resource }): Candidate => {
        const declared: Declared = {
          resource,
          app: cast.request.app,
          stack: stack.manifest.name,
          home: stack.home,
          project: resource.project ?? stack.home,
          wanted: flatten(resource.spec),
          ignores: ignorer(kind, resource),
          adopts: false,
          mustReplace: mustReplace(resource.path),
          mayRestart: mayRestart(resource.path),
        };
        return { stack, kind, declared, ...place(scene, kind, declared) };
      });
      refuseCollisions(cast, candidates);
      matchOnServer(cast, scene, kind, candidates);
    }
  }
}

function place(scene: ServerScene, kind: Kind, declared: Declared): Pick<Candidate, "address" | "present"> {
  const { name, pool, parent } = declared.resource;
  const project = landingProject(kind, declared.project, scene.find);
  const address = { kind: kind.name, project, pool, parent, name };
  const holder = parent ? scene.find({ kind: kind.parentKind ?? "", project, pool, name: parent }) : undefined;
  return { address, present: holder?.live ? within(holder.live.address, address) : address };
}

function ignorer(kind: Kind, resource: ResourceManifest): Declared["ignores"] {
  const globs = [...(resource.lifecycle?.ignoreChanges ?? []), ...(kind.ignored?.(resource) ?? [])];
  if (globs.length === 0) return () => false;
  const matches = keyMatcher(globs);
  return (id) => {
    const path = pathOf(id);
    const whole = deviceOf(id) === undefined ? [] : [path.slice(0, 2).join("."), "devices"];
    return [labelOf(id), ...(configKeyOf(id) === undefined ? [] : [path.join(".")]), ...whole].some(matches);
  };
}

function refuseCollisions(cast: Cast, candidates: readonly Candidate[]): void {
  const taken = new Map<string, Candidate[]>();
  for (const candidate of candidates) {
    const { kind, address, declared, stack } = candidate;
    const { path, target } = declared.resource;
    const isElsewhere = ({ declared: { resource } }: Candidate): boolean =>
      (kind.inPool === true || kind.parentKind !== undefined) &&
      target !== undefined &&
      resource.target !== undefined &&
      resource.target !== target;
    const other = taken.get(keyOf(address))?.find((each) => !isElsewhere(each));
    append(taken, keyOf(address), candidate);
    if (!other || !(stack.selected || other.stack.selected)) continue;
    const feature = featureOf(kind, stack.world.server);
    const isDiverted = declared.project !== other.declared.project && feature !== undefined;
    const where = isDiverted ? ` With ${feature} off, both land in project "${address.project}".` : "";
    cast.problems.push({
      path,
      field: "name",
      message: `It collides with ${other.declared.resource.path}, the other ${kind.noun()} "${address.name}".${where}`,
      mend: "Give one of them another name, or declare it once.",
    });
  }
}

function matchOnServer(cast: Cast, scene: ServerScene, kind: Kind, candidates: readonly Candidate[]): void {
  const unmatched = candidates.filter((candidate) => {
    const draft = byAddress(scene, candidate);
    if (draft) bind(cast, scene, candidate, draft);
    return !draft;
  });
  if (unmatched.length === 0) return;
  const marked = scene.all(kind.name).filter(({ live, declared }) => live?.marker && !declared);
  // What a killed deploy left beside a resource has the same path, and must not be taken for it.
  const isLeftOver = ({ live }: Draft): number => Number(live?.gone ?? live?.marker?.unfinished?.create ?? false);
  marked.sort((one, other) => isLeftOver(one) - isLeftOver(other));
  const byPath = groupBy(marked, ({ live }) => live?.marker?.path);
  for (const candidate of unmatched) {
    const { resource, home } = candidate.declared;
    const formerPaths = [resource.path, resource.lifecycle?.movedFrom];
    const former = formerPaths
      .flatMap((path) => byPath.get(path) ?? [])
      .find((draft) => !draft.declared && (draft.live?.marker?.home === home || cast.ownerOf(draft)));
    const follows = former !== undefined && canFollow(cast, candidate, former);
    bind(
      cast,
      scene,
      candidate,
      follows ? former : scene.add(kind, candidate.address, scene.unlisted(kind, candidate.present)),
    );
  }
}

function byAddress(scene: ServerScene, { present, declared: { resource } }: Candidate): Draft | undefined {
  const namesakes = scene.presentAt(present).filter(({ declared }) => !declared);
  const isOnTarget = ({ address: { member } }: Draft): boolean =>
    member === undefined || resource.target === undefined || member === resource.target;
  return namesakes.find(({ live }) => live?.marker?.path === resource.path) ?? namesakes.find(isOnTarget);
}

/** Whether a resource that was deployed at another address can be taken to its new one. */
function canFollow(cast: Cast, { kind, present, declared, stack }: Candidate, former: Draft): boolean {
  const movable: readonly string[] = kind.movable;
  const stuck = (["project", "pool", "parent", "name"] as const).find(
    (part) => former.address[part] !== present[part] && !movable.includes(part),
  );
  if (stuck === undefined) return !kind.isShared(former.address) && !kind.isShared(present);
  const { marker, gone } = former.live ?? {};
  if (kind.holdsData && stack.selected && !declared.mustReplace && !marker?.retained && !gone) {
    cast.problems.push({
      path: declared.resource.path,
      field: stuck,
      message: `The server cannot change the ${stuck} of the ${titleOf(former)}, and a new one would be empty.`,
      mend: `Keep "${former.address[stuck]}", or make it again with --replace.`,
    });
  }
  return false;
}

function bind(cast: Cast, scene: ServerScene, { kind, address, declared }: Candidate, draft: Draft): void {
  const { live } = draft;
  const isUnclaimed = !live || (live.marker ? live.gone : kind.isShared(address));
  declared.adopts = !isUnclaimed && (!cast.ownerOf(draft) || isOfOtherApp(cast, draft));
  draft.declared = declared;
  draft.address = live?.address.member === undefined ? address : { ...address, member: live.address.member };
  scene.announce(draft);
  cast.declared.set(declared.resource.path, draft);
}
