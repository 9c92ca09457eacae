import { enclosingPaths, keyMatcher, pathMatcher, type ResourceManifest, type Value } from "@lxdcdk/core/manifest";
import { type Address, keyOf, within } from "../model/address.js";
import { append, groupBy } from "../model/collections.js";
import { configKeyOf, deviceOf, flatten, idOf, labelOf, pathOf, withWrites } from "../model/fields.js";
import { featureOf, isBuiltIn, type Kind } from "../provider/kind.js";
import { type Desired, isKept, type Membership, relocationOf, titleOf } from "../provider/resource.js";
import { isOfOtherApp } from "./checks.js";
import type { PlanContext, PlannedStack } from "./context.js";
import type { Draft } from "./draft.js";
import type { ResourceGraph } from "./graph.js";
import { chooseRestoration } from "./restoration.js";

/** A desired resource that has not been matched yet. */
interface Candidate {
  readonly stack: PlannedStack;
  readonly kind: Kind;
  readonly address: Address;
  /** Its address before the plan renames or moves its parent. */
  readonly present: Address;
  readonly desired: Desired;
}

/** Gives every desired resource a draft: that of the live resource that it stands for, or a new one. */
export function matchDesired(context: PlanContext): void {
  const { stacks, options, kinds } = context.request;
  const [mustReplace, mayRestart] = [pathMatcher(options.replace), pathMatcher(options.restart)];
  const declarations = stacks.flatMap((stack) => stack.manifest.resources.map((resource) => ({ stack, resource })));
  const membershipOf = membershipFinder(stacks);
  const byKind = groupBy(declarations, ({ resource }) => kinds.get(resource.kind));

  // Where the server keeps a resource depends on its project and its parent, whose kinds come first.
  for (const kind of kinds.all) {
    for (const [state, group] of groupBy(byKind.get(kind) ?? [], ({ stack }) => stack.state)) {
      const graph = context.graphOf(state);
      const candidates = group.map(({ stack, resource }): Candidate => {
        const desired: Desired = {
          manifest: resource,
          app: context.request.app,
          stack: stack.manifest.name,
          home: stack.home,
          project: resource.project ?? stack.home,
          fields: flatten(resource.spec),
          ignores: ignorer(kind, resource),
          adopts: false,
          mustReplace: mustReplace(resource.path),
          mayRestart: mayRestart(resource.path),
          protectsStack: stack.manifest.protect,
          membership: membershipOf(resource.path),
          takesSnapshots: options.snapshot,
          rollback: stack.rollback?.id,
          checksAssets: stack.rollback !== undefined || context.request.backup !== undefined,
        };
        return { stack, kind, desired, ...place(graph, kind, desired) };
      });
      refuseCollisions(context, candidates);
      matchOnServer(context, graph, kind, candidates);
      if (kind.snapshots) for (const { stack, desired } of candidates) chooseRestoration(context, stack, desired);
    }
  }
}

function membershipFinder(stacks: readonly PlannedStack[]): (path: string) => Membership | undefined {
  const rollouts = stacks.flatMap(({ manifest }) => manifest.rollouts ?? []);
  if (rollouts.length === 0) return () => undefined;
  const byPath = new Map(
    rollouts.flatMap((rollout) => rollout.members.map((member) => [member.path, { rollout, member }])),
  );
  return (path) => enclosingPaths(path).flatMap((each) => byPath.get(each) ?? [])[0];
}

function place(graph: ResourceGraph, kind: Kind, desired: Desired): Pick<Candidate, "address" | "present"> {
  const { name, pool, parent } = desired.manifest;
  const project = graph.holdingProject(kind, desired.project);
  const address = { kind: kind.name, project, pool, parent, name };
  const parentDraft = parent
    ? graph.find({ kind: kind.facts.parentKind ?? "", project, pool, name: parent })
    : undefined;
  return { address, present: parentDraft?.live ? within(parentDraft.live.address, address) : address };
}

function ignorer(kind: Kind, resource: ResourceManifest): Desired["ignores"] {
  const globs = [...(resource.lifecycle?.ignoreChanges ?? []), ...(kind.schema.ignored?.(resource) ?? [])];
  if (globs.length === 0) return () => false;
  const matches = keyMatcher(globs);
  return (id) => {
    const path = pathOf(id);
    const whole = deviceOf(id) === undefined ? [] : [path.slice(0, 2).join("."), "devices"];
    return [labelOf(id), ...(configKeyOf(id) === undefined ? [] : [path.join(".")]), ...whole].some(matches);
  };
}

function refuseCollisions(context: PlanContext, candidates: readonly Candidate[]): void {
  const taken = new Map<string, Candidate[]>();
  for (const candidate of candidates) {
    const { kind, address, desired, stack } = candidate;
    const { path, target } = desired.manifest;
    const isElsewhere = ({ desired: { manifest: resource } }: Candidate): boolean =>
      (kind.facts.inPool === true || kind.facts.parentKind !== undefined) &&
      target !== undefined &&
      resource.target !== undefined &&
      resource.target !== target;
    const other = taken.get(keyOf(address))?.find((each) => !isElsewhere(each));
    append(taken, keyOf(address), candidate);
    if (!other || !(stack.selected || other.stack.selected)) continue;
    const feature = featureOf(kind, stack.state.server);
    const isDiverted = desired.project !== other.desired.project && feature !== undefined;
    const where = isDiverted ? ` With ${feature} off, both are kept in project "${address.project}".` : "";
    context.problems.push({
      path,
      field: "name",
      message: `It collides with ${other.desired.manifest.path}, the other ${kind.noun()} "${address.name}".${where}`,
      mend: "Give one of them another name, or declare it once.",
    });
  }
}

function matchOnServer(context: PlanContext, graph: ResourceGraph, kind: Kind, candidates: readonly Candidate[]): void {
  const unmatched = candidates.filter((candidate) => {
    const draft = byAddress(graph, candidate);
    if (draft) bind(context, graph, candidate, draft);
    return !draft;
  });
  if (unmatched.length === 0) return;
  const marked = graph
    .all(kind.name)
    .filter((draft) => draft.live?.marker && !draft.desired && !isKept(draft) && !draft.live.marker.unfinished?.trial);
  // What a killed deploy left beside a resource has the same path, and must not be taken for it.
  marked.sort((one, other) => Number(isLeftOver(one)) - Number(isLeftOver(other)));
  const byPath = groupBy(marked, ({ live }) => live?.marker?.path);
  for (const candidate of unmatched) {
    const { manifest: resource, home } = candidate.desired;
    const formerPaths = [resource.path, resource.lifecycle?.movedFrom];
    const former = formerPaths
      .flatMap((path) => byPath.get(path) ?? [])
      .find((draft) => !draft.desired && (draft.live?.marker?.home === home || context.ownerOf(draft)));
    const follows = former !== undefined && canFollow(context, candidate, former);
    bind(
      context,
      graph,
      candidate,
      follows ? former : graph.add(kind, candidate.address, graph.unlisted(kind, candidate.present)),
    );
  }
}

/** Whether a resource is what a killed deploy left of a trial or of a creation. */
export function isLeftOver({ live }: Draft): boolean {
  return live?.gone ?? live?.marker?.unfinished?.create ?? false;
}

function byAddress(graph: ResourceGraph, { present, desired: { manifest: resource } }: Candidate): Draft | undefined {
  const sameName = graph.presentAt(present).filter(({ desired }) => !desired);
  const isOnTarget = ({ address: { member } }: Draft): boolean =>
    member === undefined || resource.target === undefined || member === resource.target;
  return sameName.find(({ live }) => live?.marker?.path === resource.path) ?? sameName.find(isOnTarget);
}

/** Whether a resource that was deployed at another address can be taken to its new one. */
function canFollow(context: PlanContext, { kind, present, desired, stack }: Candidate, former: Draft): boolean {
  if (kind.rename?.keepsIdentity?.(desired.manifest) === false) return false;
  const movable: readonly string[] = kind.rename?.parts ?? [];
  const stuck = (["project", "pool", "parent", "name"] as const).find(
    (part) => former.address[part] !== present[part] && !movable.includes(part),
  );
  if (stuck === undefined) return !isBuiltIn(kind, former.address) && !isBuiltIn(kind, present);
  const { marker, gone } = former.live ?? {};
  if (kind.facts.holdsData && stack.selected && !desired.mustReplace && !marker?.retained && !gone) {
    context.problems.push({
      path: desired.manifest.path,
      field: stuck,
      message: `The server cannot change the ${stuck} of the ${titleOf(former)}, and a new one would be empty.`,
      mend: `Keep "${former.address[stuck]}", or make it again with --replace.`,
    });
  } else if (stuck === "name" && kind.api && stack.selected && marker?.path !== desired.manifest.path) {
    context.notices.push({
      path: desired.manifest.path,
      message: `The server cannot rename the ${titleOf(former)}, so a new one takes its place.`,
      mend: `To keep it, set name: ${JSON.stringify(former.address.name)}.`,
    });
  }
  return false;
}

function bind(context: PlanContext, graph: ResourceGraph, { kind, address, desired }: Candidate, draft: Draft): void {
  const { live } = draft;
  const isUnclaimed = !live || (live.marker ? live.gone : isBuiltIn(kind, address));
  const adopts = !isUnclaimed && (!context.ownerOf(draft) || isOfOtherApp(context, draft));
  draft.desired = { ...desired, adopts };
  draft.address = live?.address.member === undefined ? address : { ...address, member: live.address.member };
  graph.indexDesired(draft);
  context.desired.set(desired.manifest.path, draft);
}

/** The server rewrites the references to what it renames, so those are no changes to their users. */
export function carryRenameToUsers(draft: Draft): void {
  if (!draft.live || draft.live.gone || !relocationOf(draft)) return;
  const { name, pool } = draft.address;
  for (const user of draft.graph.users(draft)) {
    const fields = user.before;
    if (!fields) continue;
    const changes = draft.graph.links(user, "before").flatMap(({ target, reference }) => {
      const value = fields.get(idOf(reference.field));
      if (target !== draft || value === undefined) return [];
      const poolField = idOf([...reference.field.slice(0, -1), "pool"]);
      return [
        { id: idOf(reference.field), after: renamed(value, reference.name, name) },
        ...(pool !== undefined && fields.has(poolField) ? [{ id: poolField, after: pool }] : []),
      ];
    });
    user.before = withWrites(fields, changes);
    if (user.after) user.after = user.before;
  }
}

function renamed(value: Value, from: string, to: string): Value {
  if (Array.isArray(value)) return value.map((item) => renamed(item, from, to));
  if (typeof value !== "string") return value;
  // A name stands alone, in a list, or before a path.
  return value.replace(/(^|,\s*)([^,/]+)/g, (item, lead: string, name: string) => (name === from ? lead + to : item));
}
