import { dependencyOrder, type Problem } from "@lxdcdk/core/manifest";
import { DEFAULT_PROJECT, keyOf } from "../model/address.js";
import { compareNaturally, groupBy } from "../model/collections.js";
import { type Fields, isServerKey, labelOf, sameValue, withoutMember } from "../model/fields.js";
import type { ServerState } from "../model/live.js";
import { isBuiltIn, isImplicit } from "../provider/kind.js";
import { type Resource, targetsOf, titleOf, titlesOf } from "../provider/resource.js";
import type { Form } from "./form.js";
import { FORMS, importOrder } from "./forms/index.js";
import type { ImageRemotes } from "./reader.js";

/** A resource that the app declares. */
export interface Chosen {
  readonly resource: Resource;
  readonly form: Form;
  /** The fields that a user set, without those that the server filled in. */
  readonly fields: Fields;
}

export interface Choice {
  /** Each after what it refers to. */
  readonly chosen: readonly Chosen[];
  readonly notices: readonly Problem[];
}

/** Whether an import of this project, or of all that the client may change, takes in a resource of this place. */
export function reachOf(
  { resources }: ServerState,
  only: string | undefined,
): (resource: Pick<Resource, "address">) => boolean {
  const named = (kind: string) => resources.filter(({ address }) => address.kind === kind);
  const projects = new Set(named("project").map(({ address }) => address.name));
  // A restricted client is shown its own projects, and the pools without their config.
  const isTenant = !projects.has(DEFAULT_PROJECT) || named("storage-pool").some(({ body }) => !body.config);
  return ({ address: { kind, name, project } }) => {
    if (project !== undefined) return projects.has(project) && project === (only ?? project);
    return !isTenant && (only === undefined || (kind === "project" && name === only));
  };
}

/** Sorts resources into those to declare, and those to leave out. */
export function choose(resources: readonly Resource[], remotes: ImageRemotes): Choice {
  const chosen: Chosen[] = [];
  const owned: Resource[] = [];
  const notices: Problem[] = [];
  for (const resource of inOrder(resources)) {
    const { kind, address, live } = resource;
    const form = FORMS.get(kind.name) ?? {};
    if (!kind.api || !live || live.gone) continue;
    if (live.marker) {
      owned.push(resource);
      continue;
    }
    const fields = userSetFields(resource, form);
    const isUntouched = isBuiltIn(kind, address) ? fields.size === 0 : !form.unlisted && isImplicit(kind, live);
    if (isUntouched || form.skips?.(resource)) continue;
    const obstacle =
      live.unreadable ??
      forbiddenIn(address.name, /\p{Cc}/u) ??
      form.obstacle?.(resource, remotes) ??
      forbiddenIn(address.name, kind.facts.names?.forbidden);
    if (obstacle) notices.push({ message: `The ${titleOf(resource)} is left out, because ${obstacle}.` });
    else chosen.push({ resource, form, fields });
  }
  for (const [stack, all] of groupBy(owned, ({ live }) => live?.marker?.stack)) {
    notices.push({ message: `What stack "${stack}" owns is not imported: ${titlesOf(all)}.` });
  }
  return { chosen, notices };
}

function forbiddenIn(name: string, characters: RegExp | undefined): string | undefined {
  const found = characters?.exec(name)?.[0];
  return found && `a name with ${JSON.stringify(found)} in it cannot be declared`;
}

export function userSetFields(resource: Resource, form: Form): Fields {
  const { kind, address, before = new Map() } = resource;
  const inherited = kind.schema.inherited?.(resource).fields;
  const kept = [...before].filter(([id, value]) => {
    // A cluster member's own keys are imported. They count as inherited only so that a new member is not drift.
    const isInherited = id === withoutMember(id) && sameValue(inherited?.get(id), value);
    const isStock = id === "description" && isBuiltIn(kind, address) && /^Default (LXD|Incus|cluster) /.test(value);
    return !isServerKey(id) && !isInherited && !isStock && !form.omits?.(labelOf(id), value, resource);
  });
  return new Map(kept.map(([id, value]) => [id, form.asGiven?.(id, before) ?? value]));
}

function inOrder(resources: readonly Resource[]): Resource[] {
  const kinds = importOrder(resources[0]?.graph.kinds.all ?? []);
  // The other projects may use what the default one has.
  const projectOf = ({ address: { project = "" } }: Resource): string => (project === DEFAULT_PROJECT ? "" : project);
  const placeOf = ({ address }: Resource): string => `${keyOf(address)} ${address.member}`.replaceAll("\0", " ");
  const sorted = resources.toSorted(
    (one, other) =>
      (one.address.project && other.address.project ? compareNaturally(projectOf(one), projectOf(other)) : 0) ||
      kinds.indexOf(one.kind.name) - kinds.indexOf(other.kind.name) ||
      compareNaturally(placeOf(one), placeOf(other)),
  );
  const all = new Set(resources);
  const ofItsKind = (resource: Resource): Resource[] =>
    targetsOf(resource.graph.links(resource, "before")).filter(
      (target) => target.kind === resource.kind && all.has(target),
    );
  return dependencyOrder(sorted, ofItsKind).order;
}
