import type { Program } from "../plan/planner.js";
import { type Consent, missingConsent } from "../plan/types.js";
import { constructPathOf, contentsOf, isWiped, type Resource } from "../provider/resource.js";
import { type Prepared, planOf } from "./prepared.js";

/** Plans only the changes that this consent covers, and that wait for no other. The rest get a notice. */
export async function planWithin(prepared: Prepared, consent: Consent): Promise<Program> {
  const whole = await planOf(prepared);
  const missing = new Set(missingConsent(whole.plan, consent).map(({ change }) => change));
  if (missing.size === 0) return whole;
  const blocked = new Set<Resource>();
  for (const { resource, change, after } of whole.tasks) {
    if (!(change && missing.has(change)) && !after.some((each) => blocked.has(each))) continue;
    // What would go with the resource has no task here, but would get one in a plan that keeps the resource.
    for (const each of [resource, ...(isWiped(resource) ? contentsOf(resource) : [])]) blocked.add(each);
  }
  const others = whole.resources.filter((resource) => !resource.selected || blocked.has(resource));
  const leftOut = new Set(others.flatMap((resource) => constructPathOf(resource) ?? []));
  const part = await planOf({ ...prepared, paths: new Set(), leftOut });
  const notices = whole.plan.changes.flatMap((change) => {
    const reason = missing.has(change) ? "needs consent" : "waits for a change that needs consent";
    const message = `This change (${change.action}) is skipped, because it ${reason}.`;
    return leftOut.has(change.path) ? { path: change.path, message, mend: "Apply it with `lxdcdk deploy`." } : [];
  });
  return { ...part, plan: { ...part.plan, notices: [...notices, ...part.plan.notices] } };
}
