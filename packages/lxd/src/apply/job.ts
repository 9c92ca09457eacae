import { asText, type Json, type Value } from "@lxdcdk/core/manifest";
import type { Client, Remotes } from "../client/index.js";
import { baselineOf } from "../kinds/baseline.js";
import { type Draft, isMarkerOnly, isWiped, type Scene } from "../kinds/draft.js";
import type { Job, Revision } from "../kinds/job.js";
import { changedSincePlan } from "../kinds/recheck.js";
import type { Address } from "../model/address.js";
import { type Body, type Fields, labelOf, pathOf, sameValue, unflatten, withChanges } from "../model/fields.js";
import type { Live } from "../model/live.js";
import { MARKER_KEY, type Marker, type Unfinished } from "../model/marker.js";
import type { Access } from "./access.js";
import {
  refuseIfRenamed,
  refuseNewDependents,
  refuseOtherLifecycle,
  refuseOtherOwner,
  refuseSuccessor,
} from "./preconditions.js";
import { type FieldWrite, markerWrite, untilUncontested } from "./rewrite.js";
import type { Values } from "./values.js";

/** What a job has from the change that it serves. */
export type JobSettings = Pick<Job, "progress" | "output" | "mayAdopt">;

export class ServerJob implements Job {
  readonly client: Client;
  readonly remotes: Remotes;
  readonly progress: Job["progress"];
  readonly output: Job["output"];
  readonly mayAdopt: boolean;
  #isRechecked = false;
  #parent: Promise<Live | undefined> | undefined;

  constructor(
    readonly draft: Draft,
    private readonly access: Access,
    private readonly values: Values,
    settings: JobSettings,
  ) {
    ({ client: this.client, remotes: this.remotes } = access);
    ({ progress: this.progress, output: this.output, mayAdopt: this.mayAdopt } = settings);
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
    if (live) {
      this.#checkIdentity(draft, live, true);
      if (isWiped(draft)) await refuseNewDependents(this, live);
      await draft.kind.recheck(this, live);
      this.#isRechecked = true;
    } else if (isWiped(draft)) await refuseIfRenamed(this, draft);
    return live;
  }

  confirmParent(): Promise<Live | undefined> {
    this.#parent ??= this.#readParent();
    return this.#parent;
  }

  async #readParent(): Promise<Live | undefined> {
    const { draft } = this;
    const parent = draft.scene.parentOf(draft);
    if (!parent) return undefined;
    const live = await this.on(parent).read();
    if (live) {
      refuseOtherOwner(parent, live, parent.action === "release");
      if (!this.access.store.hasArrived(parent)) refuseSuccessor(parent, live);
      return live;
    }
    await refuseIfRenamed(this, parent);
    if (draft.marker) throw changedSincePlan(parent, "has been deleted");
    return undefined;
  }

  observe(): Promise<Scene> {
    return this.access.observe();
  }

  async bodyOf(fields: Fields, marker: Marker): Promise<Body> {
    const writes = await this.#filledIn([...fields].map(([id, after]) => ({ id, after })));
    if (!this.draft.kind.markerHost) writes.push(markerWrite(MARKER_KEY, this.access.secrets.hideInMarker(marker)));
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
        throw changedSincePlan(draft, `has got another value for ${labelOf(overtaken.id)}`);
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
        throw changedSincePlan(draft, "has been deleted");
      }
      this.#checkIdentity(draft, stored.live, stored.exists);
      const isOwn = draft === this.draft;
      if (isOwn && stored.exists && !this.#isRechecked && !isMarkerOnly(draft))
        await draft.kind.recheck(this, stored.live);
      await store.write(draft, stored, writes, marker && this.access.secrets.hideInMarker(marker));
      this.#isRechecked ||= isOwn;
    });
  }

  #checkIdentity(draft: Draft, live: Live, exists: boolean): void {
    const { kind, action } = draft;
    // A hosted marker is written before its resource is made, so a resource that is there first is someone else's.
    const isTaken = action === "create" && exists && !draft.live && !kind.isShared(draft.address) && !wasAlias(draft);
    // A marker goes with the parent that hosts it, and an earlier write of this job may have removed it.
    refuseOtherOwner(draft, live, !isTaken && (action === "create" || action === "release" || !!kind.markerHost));
    if (this.access.store.hasArrived(draft)) return;
    if (exists) refuseSuccessor(draft, live);
    refuseOtherLifecycle(draft, live);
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

/** The name of a new resource is so far an alias of another, which gives it up in this deploy. */
function wasAlias({ scene, kind, address }: Draft): boolean {
  return scene.all(kind.name).some(({ before }) => before && kind.aliases?.(before).includes(address.name));
}
