import { posix } from "node:path";
import { deviceOf, textAt } from "../../model/fields.js";
import { awaitDeletes, type Proposals } from "../../provider/proposal.js";
import { contentsOf, isRealChange, isRunning, type Resource, runsAfterwards } from "../../provider/resource.js";
import { isPath } from "../instance/delete.js";
import { isVirtualMachine, profilesOf } from "../instance/state.js";
import { diskAt, mergedSettingsOf } from "./ownership.js";

// A delete in a guest is part of the work in that guest, so unlike other deletes it does not simply come last.

/** A path is deleted while it can still be reached, and before what runs in the guest or takes its place. */
export function* orderDelete(resource: Resource): Proposals {
  const instance = resource.action === "delete" && resource.graph.parentOf(resource);
  if (!instance) return;
  const runsCommand = resource.kind.name === "guest-resource";
  const changes = contentsOf(instance).filter((other) => other.desired && isRealChange(other));
  // A remove command may need a service that was stopped by hand.
  const repairs = runsCommand ? changes.filter(isRepair) : [];
  for (const other of repairs) yield { waitsFor: { resource: other, isOptional: true } };
  const followers = changes.filter((other) => !repairs.includes(other) && (!isPath(other) || overlap(resource, other)));
  // A command needs a running guest, and so does a delete in a virtual machine, which goes through its agent.
  if ((runsCommand || isVirtualMachine(instance)) && !isRunning(instance) && runsAfterwards(instance)) {
    yield { waitsFor: { resource: instance } };
  } else {
    const editsDevices = ({ edits }: Resource): boolean => edits.some(({ id }) => deviceOf(id) !== undefined);
    const profiles = instance.pinned ? [] : profilesOf(instance, instance.before).filter(editsDevices);
    followers.push(...[instance, ...profiles].filter(isRealChange));
  }
  for (const other of followers) for (const wait of awaitDeletes([resource])) yield { for: other, ...wait };
}

function isRepair({ isConditional, edits }: Resource): boolean {
  return edits.length > 0 ? edits.every(({ cause }) => cause === "drift") : isConditional === true;
}

/** Whether two paths are the same, or one lies below the other. */
function overlap({ address: one }: Resource, { address: other }: Resource): boolean {
  return `${one.name}/`.startsWith(`${other.name}/`) || `${other.name}/`.startsWith(`${one.name}/`);
}

/** Where a path is on a mounted disk, through which another instance may declare it. */
export function placeOnMount(resource: Resource, when: "before" | "after"): string[] {
  const { graph, address } = resource;
  const instance = isPath(resource) && graph.parentOf(resource);
  const mount = instance && diskAt(address.name, instance, mergedSettingsOf(instance, when));
  if (!mount) return [];
  const inside = posix.relative(posix.resolve("/", textAt(mount, "path") ?? "/"), address.name);
  return [`path ${mount.get("pool")} ${posix.join(textAt(mount, "source") ?? "", inside)}`];
}
