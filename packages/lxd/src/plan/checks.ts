import { inputsOf, type Value } from "@lxdcdk/core/manifest";
import { DEFAULT_PROJECT } from "../model/address.js";
import { groupBy } from "../model/collections.js";
import { idOf, labelOf } from "../model/fields.js";
import { MARKER_LIMIT, newerMarkersIn } from "../model/marker.js";
import { isBuiltIn, isImplicit } from "../provider/kind.js";
import type { Diagnostic } from "../provider/proposal.js";
import { isKept, isMarkerOnly, isWiped, titleOf, titlesOf } from "../provider/resource.js";
import type { PlanContext } from "./context.js";
import { type Draft, runRules } from "./draft.js";
import { isAncestorReference } from "./graph.js";
import type { Needs } from "./select.js";

/** Refuses in the plan what would fail, or do harm, halfway through the deploy. */
export function checkChanges(context: PlanContext, needs: Needs): void {
  for (const draft of context.resources)
    if (draft.live?.unreadable) reportUnreadable(context, draft, draft.live.unreadable);
  const { offline, restarts } = context.request;
  const changed = context.resources.filter(({ action }) => action);
  for (const draft of changed) {
    const goesWithParent = draft.action === "create" && draft.live !== undefined && !draft.live.gone;
    if (isWiped(draft) || goesWithParent) refuseIfProtected(draft);
    if (isWiped(draft)) refuseIfInUse(draft);
    if (draft.desired && !isMarkerOnly(draft) && !offline && !restarts) refuseMissing(draft, needs);
    refuseLargeMarker(draft);
  }
  for (const draft of changed) runRules(draft, draft.kind.review?.final);
}

/**
 * An unreadable resource has no known owner. A deploy can go on without it, but a destroy or release would be
 * incomplete.
 */
function reportUnreadable(context: PlanContext, draft: Draft, reason: string): void {
  const message = `The ${titleOf(draft)} cannot be read, because ${reason}.`;
  if (context.request.removal) draft.graph.refuse(draft, { message, mend: "Until it can, its owner is not known." });
  else if (draft.selected) draft.graph.refuse(draft, { message, mend: "Until it can, --only deploys the rest." });
  else draft.graph.notice(draft, { message, mend: "This plan leaves it out." });
}

function refuseIfProtected(draft: Draft): void {
  const { live, desired, graph, action } = draft;
  if (desired?.adopts) {
    graph.refuse(draft, {
      message: `The ${titleOf(draft)} would have to be made again, and adoption never does that.`,
      mend: "Adopt it as it is first.",
    });
  } else if (!live?.gone && (live?.marker?.lifecycle?.protect || desired?.manifest.lifecycle?.protect)) {
    graph.refuse(draft, {
      field: "protect",
      message: `The ${titleOf(draft)} is protected, and this plan would ${action === "delete" ? action : "rebuild"} it.`,
      mend: "Declare it without protect, and deploy that first.",
    });
  }
}

function refuseIfInUse(draft: Draft): void {
  const { graph, action } = draft;
  const users = graph.users(draft).filter((user) => {
    if (action === "replace" && draft.kind.review?.survivesReplace?.(draft, user)) return false;
    const links = graph.links(user, "after").filter(({ target }) => target === draft);
    const goesAlong = (user.live && isImplicit(user.kind, user.live)) || user.action === "create";
    return links.some(({ reference }) => !(goesAlong && isAncestorReference(reference)));
  });
  if (users.length === 0) return;
  const foreign = users.filter((user) => !user.desired && !user.selected);
  const verb = action === "delete" ? "deleted" : "made again";
  graph.refuse(draft, {
    message:
      foreign.length > 0
        ? `The ${titleOf(draft)} cannot be ${verb}: that would take or break ${titlesOf(foreign)}, which this plan does not own.`
        : `The ${titleOf(draft)} cannot be ${verb} while it is used by ${titlesOf(users)}.`,
    mend: users.every(isKept)
      ? "A rebuild kept that as a way back. If it is no longer needed, delete it with the server's client."
      : action === "delete"
        ? 'Detach or remove those first, or keep it with removalPolicy: "retain".'
        : "Detach it first.",
  });
}

function refuseMissing(draft: Draft, needs: Needs): void {
  const { graph } = draft;
  for (const { reference, target } of graph.links(draft, "after")) {
    // `refuseIfInUse` reports a target that is about to be deleted, and the loop below one that another stack declares.
    if (reference.optional || target?.after || target?.desired || (target?.action && isUser(draft, target))) continue;
    const kind = graph.kinds.find(reference.kind);
    // A built-in resource comes with the project that holds it.
    if (kind && isBuiltIn(kind, reference)) continue;
    // A tenant may use what is in the default project, such as an uplink, without being shown it.
    if (reference.project === DEFAULT_PROJECT && !graph.find({ kind: "project", name: DEFAULT_PROJECT })) continue;
    const noun = kind?.noun() ?? reference.kind;
    const where = reference.pool === undefined ? "" : ` in pool "${reference.pool}"`;
    const problem = target?.action ? "is deleted by this plan" : "is neither declared nor on the server";
    graph.refuse(draft, {
      field: labelOf(idOf(reference.field)),
      message: `The ${noun} "${reference.name}"${where} ${problem}.`,
      mend: "Declare it, or correct the name.",
    });
  }
  for (const { desired, selected, after, live, address } of needs.get(draft) ?? []) {
    if (!desired || selected || (after && live?.address.name === address.name)) continue;
    graph.refuse(draft, {
      message: `It needs ${desired.manifest.path}, which is not deployed as it is declared.`,
      mend: `Deploy stack "${desired.stack}" too.`,
    });
  }
}

function isUser(user: Draft, target: Draft): boolean {
  return user.graph.links(user, "before").some((link) => link.target === target);
}

function refuseLargeMarker(draft: Draft): void {
  if (!draft.marker || JSON.stringify(draft.marker).length <= MARKER_LIMIT * 0.9) return;
  draft.graph.refuse(draft, {
    message: `Its ownership marker would not fit in ${MARKER_LIMIT / 1024} KiB.`,
    mend: "Give it fewer keys, devices or dependencies.",
  });
}

/** Whether a resource's marker names another app than this one. */
export function isOfOtherApp({ request }: PlanContext, { live }: Draft): boolean {
  const recorded = live?.marker?.app;
  return recorded !== undefined && recorded !== request.app;
}

/** Makes each change to another app's resource need `--adopt`. A removal has no such flag, and is refused. */
export function checkAppName(context: PlanContext): void {
  const { app, removal } = context.request;
  const owned = context.resources.filter(({ selected, live }) => selected && live?.marker);
  for (const [stack, resources] of groupBy(owned, (draft) => context.ownerOf(draft))) {
    if (!stack || (removal && !stack.inCode)) continue;
    // An app that has just been given a name still declares some of what it deployed without one.
    const isOtherApp = !removal && app !== undefined && !declaresPartOf(context, stack.manifest.name);
    const foreign = resources.filter(
      (draft) =>
        draft.action && (isOfOtherApp(context, draft) || (isOtherApp && draft.live?.marker?.app === undefined)),
    );
    if (foreign.length === 0) continue;

    const { name } = stack.manifest;
    const message = `Stack "${name}" was deployed by ${titleOfApp(foreign[0]?.live?.marker?.app)}, and this is ${titleOfApp(app)}.`;
    if (removal)
      context.problems.push({
        message,
        mend: "If you mean that stack, run this from its app's folder, or from one with no app.",
      });
    else
      context.notices.push({
        message,
        mend: `Give this stack another name, or take that one over with --adopt '${name}/**'.`,
      });
    for (const draft of foreign) draft.needsAdoption = true;
  }
}

function declaresPartOf(context: PlanContext, stack: string): boolean {
  return [...context.desired.values()].some(({ live }) => live?.marker?.stack === stack);
}

function titleOfApp(name: string | undefined): string {
  return name === undefined ? "an app with no name" : `the app "${name}"`;
}

/**
 * A newer marker may protect its resource, or record a command that has run, in ways unknown here.
 * So nothing is done to what carries one, nor to the rest of its stack, whatever the consent.
 */
export function refuseNewerMarkers(context: PlanContext): void {
  for (const draft of context.resources) {
    for (const { v, stack, home } of draft.live ? newerMarkersIn(draft.live) : []) {
      const isOfThisPlan = context.request.stacks.some(
        (it) =>
          it.selected && it.state === draft.graph.state && it.manifest.name === stack && (home ?? it.home) === it.home,
      );
      if (isOfThisPlan) refuseVersion(context, `Stack "${stack}" was deployed`, v);
      else if (draft.selected) refuseVersion(context, `The ${titleOf(draft)} was marked`, v, draft);
    }
  }
}

function refuseVersion(context: PlanContext, subject: string, version: number, draft?: Draft): void {
  const message = `${subject} by a newer lxdcdk, whose markers have version ${version}.`;
  context.problems.push({ path: draft?.desired?.manifest.path, message, mend: "Upgrade lxdcdk." });
}

/** A value that is read from something that the plan does not make would fail the deploy half-way. */
export function checkAttributes(context: PlanContext): void {
  if (context.request.offline || context.request.restarts) return;
  const mistakesIn = (value: Value | undefined): Diagnostic[] =>
    inputsOf(value).flatMap((input) => {
      if (input.$token !== "attribute") return [];
      const source = context.sourceOf(input);
      return (source?.selected && source.after && source.kind.attributes?.lacks?.(input, source)) || [];
    });
  for (const draft of context.desired.values()) {
    const spec = draft.selected && draft.action && !isMarkerOnly(draft) ? draft.desired?.manifest.spec : undefined;
    for (const mistake of mistakesIn(spec)) draft.graph.refuse(draft, mistake);
  }
  for (const { manifest } of context.request.stacks.filter(({ selected }) => selected)) {
    for (const [name, { value }] of Object.entries(manifest.outputs))
      for (const mistake of mistakesIn(value))
        context.warn({ path: manifest.name, field: `output ${name}`, ...mistake });
  }
}
