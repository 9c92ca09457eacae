import { expect } from "vitest";
import { type Item, isMember, pathOf } from "./blueprint.js";
import { formerUrlOf } from "./changes.js";
import { type Run, targetOf } from "./oracles.js";
import { isRunning, markerOf, urlOf } from "./survey.js";

// What must hold for the members of rollouts, judged by the order of a run's writes.

/**
 * A member that was in service is stopped or written in only between its hooks, and no other such member is between
 * its own meanwhile. A run that succeeds leaves no member drained.
 */
export function expectTurnsKept({ plan, before, after, writes }: Run, items: readonly Item[], isDone: boolean): void {
  const members = items.filter(isMember).flatMap((item) => {
    const change = plan.changes.find(({ path, kind }) => path === pathOf(item) && kind === "instance");
    const urls = [urlOf(item), ...(change ? [formerUrlOf(change)] : [])];
    const thing = change?.action === "create" ? undefined : before.get(urls.at(-1)!);
    const { turn, unfinished } = JSON.parse(markerOf(thing) ?? "{}");
    return thing && isRunning(thing) && !turn && unfinished?.boot !== "again" ? { item, urls } : [];
  });
  const drained = new Set<Item>();
  for (const write of writes) {
    const item = members.find(({ urls }) => urls.includes(targetOf(write)))?.item;
    const [program, hook] = write.body?.command ?? [];
    if (!item) continue;
    if (hook === "before") {
      const others = [...drained].filter(({ stack }) => stack === item.stack);
      expect(others.map(pathOf), `the members that are drained when ${pathOf(item)} is`).toEqual([]);
      drained.add(item);
    } else if (hook === "after") drained.delete(item);
    else if (program === "sh" || write.url.includes("/files") || ["stop", "restart"].includes(write.body?.action)) {
      expect(drained.has(item), `${pathOf(item)} is drained during ${write.method} ${write.url}`).toBe(true);
    }
  }
  if (!isDone) return;
  expect(
    [...drained].filter((item) => isRunning(after.get(urlOf(item))!)).map(pathOf),
    "the members left drained",
  ).toEqual([]);
  const turns = (plan.rollouts ?? []).flatMap(({ batches }) => batches.flat().map(({ member }) => member));
  const unfinished = items.filter(
    (item) => turns.includes(pathOf(item)) && /"turn"/.test(markerOf(after.get(urlOf(item))) ?? ""),
  );
  expect(unfinished.map(pathOf), "the members left in their turn").toEqual([]);
}
