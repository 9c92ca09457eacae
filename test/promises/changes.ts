import type { Change, Plan } from "@lxdcdk/lxd";
import { locate, type Spot, type Survey, urlOf } from "./survey.js";

// Which things on a server the changes of a plan are about.

export const isInGuest = ({ kind }: Change): boolean => kind.startsWith("guest-");

/** Where the subject of a change was before it. */
export function formerUrlOf(change: Change): string {
  const moved = change.fields.filter(({ path }) => path.length === 1 && ["name", "pool"].includes(path[0]!));
  return urlOf({ ...change, ...Object.fromEntries(moved.map(({ path, before }) => [path[0], before])) });
}

export const changeAt = ({ changes }: Plan, url: string): Change | undefined =>
  changes.find((change) => change.action !== "create" && formerUrlOf(change) === url);

/** The instances that a change to something else, such as a volume, stops and starts. */
export function restartedBy({ needs, reaches }: Change): string[] {
  return needs.includes("restart") ? reaches.map((instance) => urlOf({ kind: "instance", ...instance })) : [];
}

/** Where the instance of a file, directory or command is after the plan, and where before if that differs. */
export function instanceUrlsOf({ project, parent }: Change, { changes }: Plan): string[] {
  const url = urlOf({ kind: "instance", project, name: parent! });
  const renames = changes.filter((change) => [urlOf(change), formerUrlOf(change)].includes(url));
  return [...new Set([...renames.map(urlOf), url, ...renames.map(formerUrlOf)])];
}

/** Where the file or directory of a change is stored, given the mounts in a survey. */
export function spotOf(change: Change, plan: Plan, things: Survey): Spot | undefined {
  const [instance] = instanceUrlsOf(change, plan).flatMap((url) => things.get(url) ?? []);
  return instance && locate(instance, change.name, things);
}
