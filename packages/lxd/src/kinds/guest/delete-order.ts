import { posix } from "node:path";
import { deviceOf, textAt } from "../../model/fields.js";
import { awaitDeletes, type Proposals } from "../../provider/proposal.js";
import { contentsOf, isRealChange, isRunning, type Resource, runsAfterwards } from "../../provider/resource.js";
import { isVirtualMachine, profilesOf } from "../instance/state.js";
import { mergedSettingsOf, mountOver } from "./ownership.js";

// A delete in a guest is part of the work in that guest, so unlike other deletes it does not simply come last.

const isPath = ({ kind }: Resource): boolean => kind.name === "guest-file" || kind.name === "guest-directory";

/** A path is deleted while it can still be reached, and before what runs in the guest or takes its place. */
export function* orderDelete(resource: Resource): Proposals {
  const instance = resource.action === "delete" && resource.graph.parentOf(resource);
  if (!instance) return;
  const followers = contentsOf(instance).filter(
    (other) => other.desired && isRealChange(other) && (!isPath(other) || overlap(resource, other)),
  );
  // A delete in a virtual machine goes through its agent, so a stopped one must be started first.
  if (isVirtualMachine(instance) && !isRunning(instance) && runsAfterwards(instance)) {
    yield { waitsFor: { resource: instance } };
  } else {
    const editsDevices = ({ edits }: Resource): boolean => edits.some(({ id }) => deviceOf(id) !== undefined);
    const profiles = instance.pinned ? [] : profilesOf(instance, instance.before).filter(editsDevices);
    followers.push(...[instance, ...profiles].filter(isRealChange));
  }
  for (const other of followers) for (const wait of awaitDeletes([resource])) yield { for: other, ...wait };
}

/** Whether two paths are the same, or one lies below the other. */
function overlap({ address: one }: Resource, { address: other }: Resource): boolean {
  return `${one.name}/`.startsWith(`${other.name}/`) || `${other.name}/`.startsWith(`${one.name}/`);
}

/** Where a path is on a mounted disk, through which another instance may declare it. */
export function placeOnMount(resource: Resource, when: "before" | "after"): string[] {
  const { graph, address } = resource;
  const instance = isPath(resource) && graph.parentOf(resource);
  const mount = instance && mountOver(address.name, mergedSettingsOf(instance, when));
  if (!mount) return [];
  const inside = posix.relative(posix.resolve("/", textAt(mount, "path") ?? "/"), address.name);
  return [`path ${mount.get("pool")} ${posix.join(textAt(mount, "source") ?? "", inside)}`];
}
