import { constructPathOf, isKept, titleOf } from "../provider/resource.js";
import { requireAllowed } from "../provider/snapshots.js";
import type { PlanContext } from "./context.js";
import { requireAction, runRules } from "./draft.js";
import { withDescendants } from "./select.js";

/** Plans a backup: an export of each instance and volume that the stacks own, as it is. Nothing is compared with the code. */
export function planExports(context: PlanContext): void {
  const { only } = context.request.options;
  const isNamed = only && withDescendants(only);
  const selected = context.resources.filter((draft) => draft.selected && !isKept(draft));
  const named = selected.filter((draft) => !isNamed || isNamed(constructPathOf(draft) ?? ""));
  // An instance is of no use without its volumes.
  const mounted = new Set(named.flatMap((draft) => draft.kind.snapshots?.mounted?.(draft) ?? []));
  for (const draft of selected.filter((each) => named.includes(each) || mounted.has(each))) {
    const { kind, graph, before, live, desired } = draft;
    const isDeployed = before !== undefined && live?.marker !== undefined && !desired?.adopts;
    if (kind.snapshots?.isExempt?.(draft)) continue;
    if (!kind.snapshots) {
      if (isDeployed && kind.facts.holdsData && kind.facts.inPool && !kind.facts.parentKind)
        graph.notice(draft, { message: `The backup does not hold the contents of the ${titleOf(draft)}.` });
    } else if (!isDeployed) graph.notice(draft, { message: "It is not deployed, so the backup does not hold it." });
    else {
      draft.address = live.address;
      draft.hasWork = true;
      requireAction(draft, "export");
      runRules(draft, [(resource) => requireAllowed(resource, "backups")]);
    }
  }
  for (const volume of [...mounted].filter((each) => each.before && !each.selected))
    context.notices.push({ message: `The ${titleOf(volume)} is not of these stacks, so the backup does not hold it.` });
  for (const { manifest } of context.request.stacks.filter((stack) => stack.selected)) {
    if (!context.resources.some((draft) => context.ownerOf(draft)?.manifest === manifest))
      context.problems.push({ message: `No stack "${manifest.name}" is deployed.` });
  }
}
