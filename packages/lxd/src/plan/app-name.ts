import type { Draft } from "../kinds/draft.js";
import { groupBy } from "../model/collections.js";
import type { Cast } from "./cast.js";

// Two apps may each have a stack of the same name. The app's name in the markers tells them apart.

/** The marker names an app, and it is not this one. */
export function isOfOtherApp({ request }: Cast, { live }: Draft): boolean {
  const recorded = live?.marker?.app;
  return recorded !== undefined && recorded !== request.app;
}

/** Makes each change to another app's resource need `--adopt`. A removal has no such flag, and is refused. */
export function checkAppName(cast: Cast): void {
  const { app, removal } = cast.request;
  const owned = cast.drafts.filter(({ selected, live }) => selected && live?.marker);
  for (const [stack, drafts] of groupBy(owned, (draft) => cast.ownerOf(draft))) {
    if (!stack || (removal && !stack.inCode)) continue;
    // An app that has just been given a name still declares some of what it deployed without one.
    const isStranger = !removal && app !== undefined && !declaresPartOf(cast, stack.manifest.name);
    const foreign = drafts.filter(
      (draft) => draft.action && (isOfOtherApp(cast, draft) || (isStranger && draft.live?.marker?.app === undefined)),
    );
    if (foreign.length === 0) continue;

    const { name } = stack.manifest;
    const message = `Stack "${name}" was deployed by ${titleOfApp(foreign[0]?.live?.marker?.app)}, and this is ${titleOfApp(app)}.`;
    if (removal)
      cast.problems.push({
        message,
        mend: "If you mean that stack, run this from its app's folder, or from one with no app.",
      });
    else
      cast.notices.push({
        message,
        mend: `Give this stack another name, or take that one over with --adopt '${name}/**'.`,
      });
    for (const draft of foreign) draft.needsAdoption = true;
  }
}

function declaresPartOf(cast: Cast, stack: string): boolean {
  return [...cast.declared.values()].some(({ live }) => live?.marker?.stack === stack);
}

function titleOfApp(name: string | undefined): string {
  return name === undefined ? "an app with no name" : `the app "${name}"`;
}
