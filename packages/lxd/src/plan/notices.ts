import { inputsOf } from "@lxdcdk/core/manifest";
import { DEFAULT_PROJECT } from "../model/address.js";
import { groupBy } from "../model/collections.js";
import { damagedMarkersIn, MARKER_KEY, type Marker, parseMarker, sameOwner } from "../model/marker.js";
import { describeSecret } from "../model/secret.js";
import { constructPathOf, isKept, titleOf } from "../provider/resource.js";
import type { PlanContext } from "./context.js";
import type { Draft } from "./draft.js";
import type { ResourceGraph } from "./graph.js";

// Notices about what looks like a mistake, though the plan is valid.

/** A resource that leaves beside a new one much like it is usually a construct that was moved in the code. */
export function hintAtMoves(graph: ResourceGraph): void {
  const movable = graph.resources.filter(({ action, kind }) => action && kind.rename?.parts.includes("name"));
  for (const resources of groupBy(movable, ({ kind }) => kind).values()) {
    const leaving = resources.filter(
      (it) => (it.action === "delete" || it.action === "retain") && !it.live?.gone && !isKept(it),
    );
    const coming = resources.filter(({ action }) => action === "create");
    if (leaving.length === 0) continue;
    const alike = groupBy(leaving, ({ live }) => signatureOf(live?.marker));
    const isOnlyPair = leaving.length === 1 && coming.length === 1;
    for (const draft of coming) hint(draft, isOnlyPair ? leaving[0] : alike.get(signatureOf(draft.marker))?.shift());
  }
}

/** A marker holds its resource's address, so one that is renamed by hand becomes foreign, and is created again. */
export function hintAtManualRenames(graph: ResourceGraph): void {
  const coming = graph.resources.filter(
    ({ action, live, restoration }) => action === "create" && !live && !restoration,
  );
  if (coming.length === 0) return;
  const byPath = groupBy(coming, constructPathOf);
  for (const unmarked of graph.resources.filter(({ live, desired }) => live && !live.marker && !desired)) {
    const marker = parseMarker(unmarked.live?.body.config?.[MARKER_KEY]);
    const created = marker && byPath.get(marker.path)?.find(({ kind }) => kind === unmarked.kind);
    if (!created || !sameOwner(marker, created.marker)) continue;
    graph.notice(created, {
      message: `It is created again, while the ${titleOf(unmarked)} was renamed or copied from it by hand.`,
      mend: "To keep that one, rename it back, or declare its name and use --adopt.",
    });
  }
}

/** A stack with another project, or a retained volume with another pool, starts empty while the old one stays. */
export function hintAtPredecessors(graph: ResourceGraph): void {
  const coming = graph.resources.filter(
    ({ action, live, kind, restoration }) => action === "create" && !live && kind.api && !restoration,
  );
  if (coming.length === 0) return;
  const staying = graph.resources.filter(({ desired, after, live }) => !desired && after && live?.marker);
  const byPath = groupBy(staying, constructPathOf);
  for (const created of coming) {
    const former = byPath.get(constructPathOf(created))?.find(({ kind }) => kind === created.kind);
    const { home } = former?.live?.marker ?? {};
    if (!former || !created.desired) continue;
    const { stack, home: newHome } = created.desired;
    const { project, pool } = former.address;
    const place = [pool && `pool "${pool}"`, project && `project "${project}"`].filter(Boolean).join(" of ");
    const old = `the ${titleOf(former)}${place && ` in ${place}`}`;
    graph.notice(
      created,
      isKept(former)
        ? {
            message: `It is new, and gets nothing from ${old}, which a rebuild kept.`,
            mend: "`lxdcdk rollback` puts that back.",
          }
        : home === newHome
          ? { message: `It is new, and gets nothing from ${old}, which is retained.` }
          : {
              message: `It is new, and gets nothing from ${old}: that belongs to the stack "${stack}" of project "${home}", which stays as it is.`,
              mend: `If this is meant to be the same stack, give it the project "${home}" again.`,
            },
    );
  }
}

function signatureOf(marker: Marker | undefined): string {
  return JSON.stringify([marker?.image, Object.entries(marker?.declared ?? {}).sort()]);
}

function hint(created: Draft, left: Draft | undefined): void {
  if (!left || constructPathOf(left) === constructPathOf(created)) return;
  created.graph.notice(created, {
    message: `It is new, while the ${titleOf(left)} leaves the code.`,
    mend: `If you moved or renamed the construct, add movedFrom: ${JSON.stringify(constructPathOf(left))}.`,
  });
}

/** A damaged marker makes its resource foreign. It may no longer name its stack, so each stack nearby is told. */
export function noticeDamagedMarkers(context: PlanContext): void {
  const selected = context.resources.filter((draft) => draft.selected);
  const stacks = context.request.stacks.filter((stack) => stack.selected);
  const projects = new Set([
    undefined,
    DEFAULT_PROJECT,
    ...stacks.map(({ home }) => home),
    ...selected.map(({ address }) => address.project),
  ]);
  for (const draft of context.resources) {
    const { live, graph } = draft;
    if (!live || !projects.has(live.address.project) || (live.marker && !draft.selected)) continue;
    for (const key of damagedMarkersIn(live)) {
      const stack = /"stack":"([^"]+)"/.exec(live.body.config?.[key] ?? "")?.[1];
      if (!draft.selected && stack !== undefined && !stacks.some(({ manifest }) => manifest.name === stack)) continue;
      const isOwn = key === MARKER_KEY;
      graph.notice(draft, {
        field: key,
        message: `The ${titleOf(draft)} has a damaged ownership marker, so ${isOwn ? "it" : "the resource that the marker was for"} counts as foreign.`,
        mend: isOwn
          ? "Declare it and deploy with --adopt, or unset the key."
          : "Unset the key, and declare that resource if it is to stay.",
      });
    }
  }
}

/** No checksum of a secret is kept, so a plan cannot tell that one has changed where only a command gets it. */
export function noticeUnwatchedSecrets(context: PlanContext): void {
  if (context.request.restarts) return;
  const secretsOf = ({ desired }: Draft): string[] =>
    inputsOf(desired?.manifest.spec).flatMap((input) => (input.$token === "secret" ? describeSecret(input) : []));
  const drafts = [...context.desired.values()];
  const commands = drafts.filter(({ kind, selected, action }) => kind.name === "guest-command" && selected && !action);
  if (!commands.some((command) => secretsOf(command).length > 0)) return;
  const compared = new Set(drafts.filter(({ kind }) => kind.name !== "guest-command").flatMap(secretsOf));
  for (const command of commands.filter(({ desired }) => desired?.rollback === undefined)) {
    for (const secret of secretsOf(command).filter((each) => !compared.has(each))) {
      command.graph.notice(command, {
        message: `A new value of the secret in ${secret} does not run this command again.`,
        mend: `After you rotate it, deploy with --replace ${constructPathOf(command)}. Or put it in a GuestFile that is among the command's triggers.`,
      });
    }
  }
}

/** A stack that leaves the app stays on the server. Without an app name, it is looked for only in the app's projects. */
export function noticeOtherStacks(context: PlanContext): void {
  const { stacks, app } = context.request;
  for (const { resources, state } of context.graphs) {
    const own = stacks.filter((stack) => stack.state === state);
    const markers = resources.flatMap(({ live }) => (live?.marker && !live.marker.retained ? live.marker : []));
    const others = markers.filter(
      ({ stack, home, app: owner }) =>
        owner === app &&
        !stacks.some(({ manifest }) => manifest.name === stack) &&
        (app !== undefined || own.some((each) => each.home === home)),
    );
    for (const [home, group] of groupBy(others, (marker) => marker.home)) {
      const names = [...new Set(group.map(({ stack }) => `"${stack}"`))].sort().join(", ");
      context.notices.push({
        message: `Project "${home}" on ${state.remote} has stacks that are not in this app, and that stay as they are: ${names}.`,
        mend: `Remove one that has left the app with \`lxdcdk destroy\` or \`lxdcdk release\`.${app === undefined ? " If they are another app's, give each App a `name`." : ""}`,
      });
    }
  }
}
