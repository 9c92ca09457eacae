import { isDeepStrictEqual } from "node:util";
import { asText, type Json, LxdcdkError, type Value } from "@lxdcdk/core/manifest";
import type { Client, Remotes } from "../client/index.js";
import { baselineOf } from "../kinds/baseline.js";
import { type Draft, titleOf } from "../kinds/draft.js";
import type { Job, Revision } from "../kinds/job.js";
import type { Address } from "../model/address.js";
import { type Body, type Fields, labelOf, pathOf, sameValue, unflatten, withChanges } from "../model/fields.js";
import type { Live } from "../model/live.js";
import { MARKER_KEY, type Marker, sameOwner, type Unfinished } from "../model/marker.js";
import type { Access } from "./access.js";
import { type FieldWrite, markerWrite, untilUncontested } from "./rewrite.js";
import type { Values } from "./values.js";

/** Where a job tells what it is doing. */
export type Reporter = Pick<Job, "progress" | "output">;

export class ServerJob implements Job {
  readonly client: Client;
  readonly remotes: Remotes;
  readonly progress: Job["progress"];
  readonly output: Job["output"];

  constructor(
    readonly draft: Draft,
    private readonly access: Access,
    private readonly values: Values,
    reporter: Reporter,
  ) {
    ({ client: this.client, remotes: this.remotes } = access);
    ({ progress: this.progress, output: this.output } = reporter);
  }

  get address(): Address {
    return this.access.store.addressOf(this.draft);
  }

  arrived(): void {
    this.access.store.arrived(this.draft);
  }

  asset(sha256: string): string {
    return this.draft.scene.world.asset(sha256);
  }

  resolve(value: Value): Promise<Json> {
    return this.values.resolve(value);
  }

  once<T>(key: string, work: () => Promise<T>): Promise<T> {
    const { shared } = this.access;
    if (!shared.has(key)) shared.set(key, work());
    return shared.get(key) as Promise<T>;
  }

  on(draft: Draft): Job {
    return new ServerJob(draft, this.access, this.values, this);
  }

  async read(): Promise<Live | undefined> {
    const { live, exists } = await this.access.store.read(this.draft);
    return exists ? live : undefined;
  }

  async confirm(): Promise<Live | undefined> {
    const { draft } = this;
    const live = await this.read();
    if (!live) return undefined;
    refuseOtherOwner(draft, live);
    if (draft.live?.body.created_at && live.body.created_at !== draft.live.body.created_at) {
      throw changedMeanwhile(draft, "has been made again");
    }
    const isWiped = draft.action === "delete" || draft.action === "replace";
    if (isWiped && !isDeepStrictEqual(live.marker?.lifecycle, draft.live?.marker?.lifecycle)) {
      throw changedMeanwhile(draft, "has got other lifecycle settings");
    }
    return live;
  }

  async bodyOf(fields: Fields, marker: Marker): Promise<Body> {
    const writes = await this.#filledIn([...fields].map(([id, after]) => ({ id, after })));
    if (!this.draft.kind.markerHost) writes.push(markerWrite(MARKER_KEY, marker));
    return unflatten(withChanges(new Map(), writes)) as Body;
  }

  intend(unfinished: Unfinished): Promise<void> {
    const { draft } = this;
    return this.revise(draft, ({ marker: stored, address }) => {
      const marker = stored ?? (draft.marker && { ...draft.marker, at: address });
      return { marker: marker && { ...marker, unfinished: { ...marker.unfinished, ...unfinished } } };
    });
  }

  async commit(additions?: (current: Live) => Partial<Marker>): Promise<void> {
    const { draft } = this;
    const edits = draft.kind.list ? draft.edits.filter(({ virtual }) => !virtual) : [];
    const changes = await this.#filledIn(edits);
    await this.revise(draft, (current) => {
      const overtaken = edits.find(({ id, before }, index) =>
        [before, changes[index]?.after].every((expected) => !holds(draft, current, id, expected)),
      );
      if (overtaken && draft.action !== "create")
        throw changedMeanwhile(draft, `has got another value for ${labelOf(overtaken.id)}`);
      const kept = { at: current.address, awaitingRestart: current.marker?.awaitingRestart };
      const added = additions?.(current);
      return { changes, marker: draft.marker && { ...draft.marker, ...kept, ...added } };
    });
  }

  finish(): Promise<void> {
    const { draft } = this;
    return this.revise(draft, ({ marker, fields }) => {
      const isJustMade = draft.action === "create" && draft.declared;
      const baseline = isJustMade ? baselineOf(fields, isJustMade.wanted) : marker?.baseline;
      return { marker: marker && { ...marker, baseline, unfinished: undefined } };
    });
  }

  revise(draft: Draft, revision: (current: Live) => Revision): Promise<void> {
    const { store } = this.access;
    return untilUncontested(async () => {
      const stored = await store.read(draft);
      const { changes = [], marker } = revision(stored.live);
      const writes = await this.#filledIn([...changes]);
      if (!stored.exists && draft.kind.list && (writes.length > 0 || !draft.kind.markerHost)) {
        if (!marker) return;
        throw changedMeanwhile(draft, "has been deleted");
      }
      refuseOtherOwner(draft, stored.live);
      await store.write(draft, stored, writes, marker);
    });
  }

  /** Config and devices hold only text, in which the empty one means unset. */
  #filledIn(writes: readonly FieldWrite[]): Promise<FieldWrite[]> {
    return Promise.all(
      writes.map(async ({ id, after }) => {
        const value = after === undefined ? undefined : await this.resolve(after);
        return { id, after: value !== undefined && pathOf(id).length > 1 ? asText(value) || undefined : value };
      }),
    );
  }
}

/** The server may give a list in another order at each read. */
function holds({ kind }: Draft, { fields }: Live, id: string, expected: Value | undefined): boolean {
  const actual = fields.get(id);
  if (sameValue(actual, expected)) return true;
  return Array.isArray(actual) && Array.isArray(expected) && !!kind.storedAs?.(id, expected, actual, true, fields);
}

function refuseOtherOwner(draft: Draft, { marker }: Live): void {
  const isAsPlanned = sameOwner(marker, draft.live?.marker) || (draft.marker && sameOwner(marker, draft.marker));
  // A marker goes with the parent that hosts it, and an earlier write of this job may have removed it.
  const isExpectedlyBare =
    !marker && (draft.action === "create" || draft.action === "release" || draft.kind.markerHost);
  if (!isAsPlanned && !isExpectedlyBare) throw changedMeanwhile(draft, "has got another owner");
}

function changedMeanwhile(draft: Draft, how: string): LxdcdkError {
  return new LxdcdkError({ message: `The ${titleOf(draft)} ${how} since the plan was made.`, mend: "Plan again." });
}
