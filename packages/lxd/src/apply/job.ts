import { asText, type Json, type Value } from "@lxdcdk/core/manifest";
import { type Client, type Remotes, retry } from "../client/index.js";
import { withoutHistories } from "../history/profile.js";
import type { Address } from "../model/address.js";
import type { Body } from "../model/body.js";
import {
  type FieldId,
  type Fields,
  type FieldWrite,
  labelOf,
  pathOf,
  sameValue,
  unflatten,
  withWrites,
} from "../model/fields.js";
import type { Live } from "../model/live.js";
import { baselineOf, MARKER_KEY, type Marker, type Unfinished } from "../model/marker.js";
import { type Job, type Modification, runSteps, type Steps } from "../provider/job.js";
import { type Api, apiOf, isBuiltIn } from "../provider/kind.js";
import { changedSincePlan } from "../provider/recheck.js";
import { type Graph, isMarkerOnly, isWiped, type Resource } from "../provider/resource.js";
import { CONTENDED, markerWrite } from "../provider/writes.js";
import {
  recordedInLedger,
  refuseIfRenamed,
  refuseNewDependents,
  refuseOtherLifecycle,
  refuseOtherOwner,
  refuseRecreated,
} from "./preconditions.js";
import type { Store } from "./store.js";
import type { Values } from "./values.js";

/** What a job has from the change that it serves. */
type JobSettings = Pick<Job, "progress" | "output" | "mayAdopt">;

export class ServerJob implements Job {
  readonly client: Client;
  readonly remotes: Remotes;
  readonly progress: Job["progress"];
  readonly output: Job["output"];
  readonly mayAdopt: boolean;
  #isRechecked = false;
  #parent: Promise<Live | undefined> | undefined;

  constructor(
    readonly resource: Resource,
    private readonly store: Store,
    private readonly values: Values,
    settings: JobSettings,
  ) {
    this.client = store.client;
    this.remotes = store.observation.remotes;
    ({ progress: this.progress, output: this.output, mayAdopt: this.mayAdopt } = settings);
  }

  get api(): Api {
    return apiOf(this.resource.kind);
  }

  get address(): Address {
    return this.store.addressOf(this.resource);
  }

  useNewAddress(): void {
    this.store.useNewAddress(this.resource);
  }

  resolve(value: Value): Promise<Json> {
    return this.values.resolve(value);
  }

  resolveNow(value: Value): Promise<Json> {
    return this.values.resolve(value, "now");
  }

  async withoutRecords(project: string, steps: Steps): Promise<void> {
    await this.store.leases?.clear(this.client, project);
    await withoutHistories(this.client, project, () => runSteps(this, steps));
  }

  once<T>(key: string, work: () => Promise<T>): Promise<T> {
    const { onceResults } = this.store;
    if (!onceResults.has(key)) onceResults.set(key, work());
    return onceResults.get(key) as Promise<T>;
  }

  on(resource: Resource): Job {
    return new ServerJob(resource, this.store, this.values, this);
  }

  async read(): Promise<Live | undefined> {
    const { live, exists } = await this.store.read(this.resource);
    return exists ? live : undefined;
  }

  async confirm(): Promise<Live | undefined> {
    const { resource } = this;
    const [live, inLedger] = await Promise.all([this.read(), isWiped(resource) && recordedInLedger(this)]);
    if (live) {
      this.#checkIdentity(resource, live, true);
      if (inLedger) await refuseNewDependents(this, live, inLedger);
      await resource.kind.review?.recheck?.(this, live);
      this.#isRechecked = true;
    } else if (isWiped(resource)) await refuseIfRenamed(this, resource);
    return live;
  }

  confirmParent(): Promise<Live | undefined> {
    this.#parent ??= this.#readParent();
    return this.#parent;
  }

  async #readParent(): Promise<Live | undefined> {
    const { resource } = this;
    const parent = resource.graph.parentOf(resource);
    if (!parent) return undefined;
    const live = await this.on(parent).read();
    if (live) {
      refuseOtherOwner(parent, live, parent.action === "release");
      if (!this.store.isAtNewAddress(parent)) refuseRecreated(parent, live);
      return live;
    }
    await refuseIfRenamed(this, parent);
    if (resource.marker) throw changedSincePlan(parent, "has been deleted");
    return undefined;
  }

  observe(): Promise<Graph> {
    return this.store.observe();
  }

  async bodyOf(fields: Fields, marker: Marker): Promise<Body> {
    const writes = await this.#filledIn([...fields].map(([id, after]) => ({ id, after })));
    if (!this.resource.kind.facts.markerHost)
      writes.push(markerWrite(MARKER_KEY, this.resource.graph.secrets.hideInMarker(marker)));
    return unflatten(withWrites(new Map(), writes)) as Body;
  }

  recordIntent(unfinished: Unfinished): Promise<void> {
    const { resource } = this;
    return this.modify(({ marker: stored, address }) => {
      const marker = stored ?? (resource.marker && { ...resource.marker, at: address });
      return { marker: marker && { ...marker, unfinished: { ...marker.unfinished, ...unfinished } } };
    });
  }

  async commit(additions?: (current: Live) => Partial<Marker>): Promise<void> {
    const { resource } = this;
    const edits = resource.kind.api ? resource.edits.filter(({ virtual }) => !virtual) : [];
    const { interim, after } = resource;
    const restored = [...(interim?.keys() ?? [])].filter((id) => !edits.some((edit) => edit.id === id));
    const writes = await this.#filledIn([...edits, ...restored.map((id) => ({ id, after: after?.get(id) }))]);
    await this.modify((current) => {
      const conflict = edits.find(({ id, before }, index) =>
        [before, writes[index]?.after, ...(interim?.has(id) ? [interim.get(id)] : [])].every(
          (expected) => !holds(resource, current, id, expected),
        ),
      );
      if (conflict && resource.action !== "create")
        throw changedSincePlan(resource, `has got another value for ${labelOf(conflict.id)}`);
      const kept = {
        at: current.address,
        awaitingRestart: current.marker?.awaitingRestart,
        rollback: resource.marker?.rollback ?? current.marker?.rollback,
      };
      const added = additions?.(current);
      return { writes, marker: resource.marker && { ...resource.marker, ...kept, ...added } };
    });
    this.store.committed.add(resource);
  }

  clearIntent(): Promise<void> {
    const { resource } = this;
    return this.modify(({ marker, fields }) => {
      const isJustMade = resource.action === "create" && resource.desired;
      const baseline = isJustMade ? baselineOf(fields, isJustMade.fields) : marker?.baseline;
      return { marker: marker && { ...marker, baseline, unfinished: undefined } };
    });
  }

  writeHostedMarker(marker: Marker | undefined): Promise<void> {
    return this.store.writeHostedMarker(this.resource, marker);
  }

  modify(modification: (current: Live) => Modification, resource = this.resource): Promise<void> {
    const { store } = this;
    return retry(CONTENDED, async () => {
      const stored = await store.read(resource);
      const { writes = [], marker } = modification(stored.live);
      const resolved = await this.#filledIn([...writes]);
      if (!stored.exists && resource.kind.api && (resolved.length > 0 || !resource.kind.facts.markerHost)) {
        if (!marker) return;
        throw changedSincePlan(resource, "has been deleted");
      }
      this.#checkIdentity(resource, stored.live, stored.exists);
      const isOwn = resource === this.resource;
      if (isOwn && stored.exists && !this.#isRechecked && !isMarkerOnly(resource))
        await resource.kind.review?.recheck?.(this, stored.live);
      await store.write(resource, stored, resolved, marker && this.resource.graph.secrets.hideInMarker(marker));
      this.#isRechecked ||= isOwn;
    });
  }

  #checkIdentity(resource: Resource, live: Live, exists: boolean): void {
    const { kind, action } = resource;
    // A hosted marker is written before its resource is made, so a resource that is there first is someone else's.
    const isTaken =
      action === "create" && exists && !resource.live && !isBuiltIn(kind, resource.address) && !wasAlias(resource);
    // A marker goes with the parent that hosts it, and an earlier write of this job may have removed it.
    refuseOtherOwner(
      resource,
      live,
      !isTaken && (action === "create" || action === "release" || !!kind.facts.markerHost),
    );
    if (this.store.isAtNewAddress(resource)) return;
    if (exists) refuseRecreated(resource, live);
    refuseOtherLifecycle(resource, live);
  }

  /** Fills in tokens. Config and devices hold only text, and empty text unsets a key. */
  #filledIn(writes: readonly FieldWrite[]): Promise<FieldWrite[]> {
    return Promise.all(
      writes.map(async ({ id, after }) => {
        const value = after === undefined ? undefined : await this.resolve(after);
        return { id, after: value !== undefined && pathOf(id).length > 1 ? asText(value) || undefined : value };
      }),
    );
  }
}

/** Whether a live field has the expected value. The server may give a list in another order at each read. */
function holds({ kind }: Resource, { fields }: Live, id: FieldId, expected: Value | undefined): boolean {
  const actual = fields.get(id);
  if (sameValue(actual, expected)) return true;
  return (
    Array.isArray(actual) && Array.isArray(expected) && !!kind.schema.storedAs?.(id, expected, actual, true, fields)
  );
}

/** Whether the name of a new resource is so far an alias of another, which gives it up in this deploy. */
function wasAlias({ graph, kind, address }: Resource): boolean {
  return graph.all(kind.name).some(({ before }) => before && kind.references?.aliases?.(before).includes(address.name));
}
