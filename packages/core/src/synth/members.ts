import { enclosingPaths } from "../manifest/index.js";
import type { Collector } from "./collector.js";

/** Reports the members of rollouts that have no instance, and those that overlap. */
export function checkMembers(collector: Collector): void {
  const members = [...collector.stacks.values()].flatMap(({ rollouts }) =>
    [...rollouts].flatMap(([rollout, { members }]) => members.map(({ path }) => ({ rollout, path }))),
  );
  if (members.length === 0) return;
  const instances = [...collector.resources.values()].filter(({ manifest }) => manifest.kind === "instance");
  const withInstances = new Set(instances.flatMap(({ manifest }) => enclosingPaths(manifest.path)));
  const firstAt = new Map(members.toReversed().map((member) => [member.path, member]));

  for (const member of members) {
    const { rollout, path } = member;
    if (!withInstances.has(path)) {
      collector.error(rollout, { field: "members", message: `${path} is no instance, and has none in it.` });
    }
    for (const other of enclosingPaths(path).flatMap((each) => firstAt.get(each) ?? [])) {
      if (other === member) continue;
      const relation = other.path === path ? "is" : `is inside ${other.path}, which is`;
      collector.error(rollout, {
        field: "members",
        message: `${path} ${relation} already a member of ${other.rollout.node.path}.`,
        mend: "List each instance once, in one rollout.",
      });
    }
  }
}
