import { keyMatcher, splitList, type Value } from "@lxdcdk/core/manifest";
import { configKeyOf, isOn, shrinks } from "../../model/fields.js";
import type { Proposals } from "../../provider/proposal.js";
import { type Edit, isRealChange, type Resource, targetsOf } from "../../provider/resource.js";

/**
 * The server checks a project's limits and restrictions against what is in it, and each change in it against them. So
 * an edit that tightens one waits for those changes, which meanwhile get the looser of each old and new value.
 */
export function* tightenLast(project: Resource): Proposals {
  const { graph, action, address, edits } = project;
  const writes = edits.map((edit) => ({ id: edit.id, after: looserOf(edit) }));
  if (action === "create" || action === "rename" || edits.every(({ after }, at) => after === writes[at]?.after)) return;

  const contents = graph.resources.filter((each) => each.selected && each.address.project === address.name);
  // Its instances may have their profiles from the default project.
  const profiles = contents.flatMap((each) => targetsOf(graph.links(each, "before")));
  const counted = new Set([...contents, ...profiles.filter(({ kind }) => kind.name === "profile")]);
  const changed = [...counted].filter((each) => each.kind.api && each.before && isRealChange(each));
  if (changed.length === 0) return;

  for (const resource of changed) yield { waitsFor: { resource, isOptional: true } };
  const interim = { writes, does: "gets the looser of its old and new limits", isHarmless: true } as const;
  for (const each of contents) if (each.desired) yield { for: each, waitsFor: { resource: project, interim } };
}

/** The lists that allow everything while they are unset. */
const allowsAllIfUnset = keyMatcher([
  ...["restricted.*.access", "restricted.cluster.groups", "restricted.devices.disk.paths"],
  ...["restricted.images.servers", "restricted.networks.{subnets,zones}"],
]);
const isOtherList = keyMatcher(["restricted.idmap.*", "restricted.networks.{integrations,uplinks}"]);

/** The values of a restriction, from the loosest. An unset key stands for the server's default. */
const LOOSEST_FIRST = ["allow", "managed", "unprivileged", undefined, "isolated", "block"];

/** A value that allows all that the old or the new one does. For any other key, it is the new value. */
function looserOf({ id, before, after }: Edit): Value | undefined {
  const key = configKeyOf(id) ?? "";
  if (typeof before === "object" || typeof after === "object") return after;
  if (key === "restricted") return isOn(after) ? before : after;
  if (key.startsWith("limits.")) {
    return before === undefined || shrinks({ before, after }) ? before : after;
  }
  if (!key.startsWith("restricted.")) return after;
  if (allowsAllIfUnset(key) && (before === undefined || after === undefined)) return undefined;
  if (allowsAllIfUnset(key) || isOtherList(key)) {
    const [old = [], wanted = []] = [before, after].map((list) => splitList(String(list ?? "")));
    return old.every((item) => wanted.includes(item)) ? after : [...new Set([...wanted, ...old])].join(",");
  }
  const rankOf = (value: Value | undefined): number => LOOSEST_FIRST.indexOf(value as string | undefined);
  return rankOf(before) < rankOf(after) ? before : after;
}
