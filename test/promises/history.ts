import type { Item } from "./blueprint.js";
import { formerUrlOf } from "./changes.js";
import type { Run } from "./oracles.js";
import { landingOf, markerOf, type Survey, type Thing, urlOf } from "./survey.js";

/** The latest survey, and what the oracles must know of a sequence's past. */
export class History {
  /** What has happened, for the report of a failure. */
  readonly log: string[] = [];
  now: Survey;
  /** What was made or renamed by hand, and has not been adopted. */
  readonly foreign: Set<string>;
  /** What has been adopted, restored or left unfinished, and so has a baseline that the code never declared. */
  readonly inherited = new Set<string>();
  readonly #protectedData = new Set<string>();
  readonly #retainedData = new Set<string>();

  constructor(furniture: Survey) {
    this.now = furniture;
    this.foreign = new Set([...furniture.values()].filter(({ kind }) => kind !== "profile").map(({ url }) => url));
  }

  /** The data that the code protects, and with `andRetained` also the data that it retains. */
  precious(andRetained: boolean): Set<string> {
    return new Set([...this.#protectedData, ...(andRetained ? this.#retainedData : [])]);
  }

  followMeddling(after: Survey): void {
    const before = this.now;
    this.#moveTo(after);
    for (const thing of after.values()) {
      const former = before.get(thing.url);
      if (thing.name === "default" || (former && markerOf(former) === markerOf(thing))) continue;
      // A restore brings back an older marker, and renaming a thing back makes its marker true again.
      this.foreign[isMarkedAsItself(thing) ? "delete" : "add"](thing.url);
      this.inherited.add(thing.url);
      // A copy holds the same data, and is not bound by its original's lifecycle.
      this.#setPrecious(thing.data, false, false);
    }
  }

  followRun({ plan, before, after }: Run, isFinished: boolean): void {
    this.#moveTo(after);
    for (const change of plan.changes) {
      const url = urlOf(change);
      const isAdopted = change.needs.includes("adopt") && markerOf(before.get(url)) !== markerOf(after.get(url));
      if (isAdopted) this.foreign.delete(url);
      if (isAdopted || !isFinished || this.inherited.has(formerUrlOf(change))) this.inherited.add(url);
    }
  }

  /** A lifecycle setting counts only after a deploy that has surely written it. */
  followCode(items: readonly Item[], isComplete: boolean): void {
    const { now } = this;
    for (const item of items) {
      const { protect = false, removalPolicy } = item.lifecycle;
      const retains = item.kind === "volume" && removalPolicy !== "delete";
      this.#setPrecious(now.get(landingOf(item, now))?.data, protect && isComplete, retains && isComplete);
    }
  }

  #moveTo(now: Survey): void {
    this.now = now;
    for (const url of this.foreign) if (!now.has(url)) this.foreign.delete(url);
  }

  #setPrecious(data: string | undefined, isProtected: boolean, isRetained: boolean): void {
    if (!data) return;
    this.#protectedData[isProtected ? "add" : "delete"](data);
    this.#retainedData[isRetained ? "add" : "delete"](data);
  }
}

function isMarkedAsItself(thing: Thing): boolean {
  const { at, unfinished } = JSON.parse(markerOf(thing) ?? "{}");
  return [at, unfinished?.movingTo].some((place) => place && urlOf(place) === thing.url);
}
