import { dependencyOrder, type Problem } from "@lxdcdk/core/manifest";
import { isServersOwn } from "../kinds/baseline.js";
import { withoutMember } from "../kinds/cluster/member-keys.js";
import { type Draft, titleOf, titlesOf } from "../kinds/draft.js";
import { DEFAULT_PROJECT, keyOf } from "../model/address.js";
import { groupBy } from "../model/collections.js";
import { type Fields, labelOf, sameValue } from "../model/fields.js";
import type { World } from "../model/live.js";
import { targetsOf } from "../plan/scene.js";
import { type Form, type ImageRemotes, namesWithout } from "./form.js";
import { FORMS } from "./forms/index.js";

/** A resource that the app declares. */
export interface Chosen {
  readonly draft: Draft;
  readonly form: Form;
  /** What someone set. */
  readonly fields: Fields;
}

export interface Choice {
  /** Each after what it refers to. */
  readonly chosen: readonly Chosen[];
  readonly notices: readonly Problem[];
}

/** Whether an import of this project, or of all that the client may change, takes in a resource of this place. */
export function reachOf({ resources }: World, only: string | undefined): (draft: Pick<Draft, "address">) => boolean {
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
export function choose(drafts: readonly Draft[], remotes: ImageRemotes): Choice {
  const chosen: Chosen[] = [];
  const owned: Draft[] = [];
  const notices: Problem[] = [];
  for (const draft of inOrder(drafts)) {
    const { kind, address, live } = draft;
    const form = FORMS.get(kind.name);
    if (!form || !live || live.gone) continue;
    if (live.marker) {
      owned.push(draft);
      continue;
    }
    const fields = setByPeople(draft, form);
    const isUntouched = kind.isShared(address) ? fields.size === 0 : !form.unlisted && kind.isIncidental(live);
    if (isUntouched || form.isNoise?.(draft)) continue;
    const obstacle = live.unreadable ?? namesWithout(/\p{Cc}/u)(draft) ?? form.obstacle?.(draft, remotes);
    if (obstacle) notices.push({ message: `The ${titleOf(draft)} is left out, because ${obstacle}.` });
    else chosen.push({ draft, form, fields });
  }
  for (const [stack, all] of groupBy(owned, ({ live }) => live?.marker?.stack)) {
    notices.push({ message: `What stack "${stack}" owns is not imported: ${titlesOf(all)}.` });
  }
  return { chosen, notices };
}

function setByPeople(draft: Draft, form: Form): Fields {
  const { kind, address, before = new Map() } = draft;
  const handedDown = kind.inherited?.(draft).fields;
  const said = [...before].filter(([id, value]) => {
    // What a cluster's members have for themselves counts as inherited only so that a new member is no drift.
    const isInherited = id === withoutMember(id) && sameValue(handedDown?.get(id), value);
    const isStock = id === "description" && kind.isShared(address) && /^Default (LXD|Incus|cluster) /.test(value);
    return !isServersOwn(id) && !isInherited && !isStock && !form.isUnsaid?.(labelOf(id), value, draft);
  });
  return new Map(said.map(([id, value]) => [id, form.asGiven?.(id, before) ?? value]));
}

function inOrder(drafts: readonly Draft[]): Draft[] {
  const kinds = [...FORMS.keys()];
  const { compare } = new Intl.Collator("en", { numeric: true });
  // The other projects may use what the default one has.
  const projectOf = ({ address: { project = "" } }: Draft): string => (project === DEFAULT_PROJECT ? "" : project);
  const placeOf = ({ address }: Draft): string => `${keyOf(address)} ${address.member}`.replaceAll("\0", " ");
  const sorted = drafts.toSorted(
    (one, other) =>
      (one.address.project && other.address.project ? compare(projectOf(one), projectOf(other)) : 0) ||
      kinds.indexOf(one.kind.name) - kinds.indexOf(other.kind.name) ||
      compare(placeOf(one), placeOf(other)),
  );
  const all = new Set(drafts);
  const ofItsKind = (draft: Draft): Draft[] =>
    targetsOf(draft.scene.links(draft, "before")).filter((target) => target.kind === draft.kind && all.has(target));
  return dependencyOrder(sorted, ofItsKind).order;
}
