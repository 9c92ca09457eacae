import type { Json, Value } from "@lxdcdk/core/manifest";
import type { Client, Remotes, WriteOptions } from "../client/index.js";
import { type Address, DEFAULT_PROJECT, keyOf } from "../model/address.js";
import type { Body } from "../model/body.js";
import type { Fields, FieldWrite } from "../model/fields.js";
import type { Live } from "../model/live.js";
import type { Marker, Unfinished } from "../model/marker.js";
import type { Api } from "./kind.js";
import type { Graph, Resource } from "./resource.js";

/** One part of a change, such as a stop or a write. It may fail, but never does more than the plan said. */
export type Step = (job: Job) => Promise<unknown>;

/** Steps in order. `false` and `undefined` stand for those that a change does not need. */
export type Steps = readonly (Step | false | undefined)[];

/** What the steps of one change work with. */
export interface Job {
  readonly resource: Resource;
  readonly api: Api;
  readonly client: Client;
  readonly remotes: Remotes;
  /** `--adopt` names the change, whether or not the plan asked for that. */
  readonly mayAdopt: boolean;
  /** Where the resource is at this moment. */
  readonly address: Address;
  /** From now on, the resource is read and written at its planned address. */
  useNewAddress(): void;
  progress(message: string, percent?: number): void;
  /** Passes on a line from the guest. Secrets are taken out of it. */
  output(line: string): void;
  /** Fills in tokens, waiting for those that take a while. */
  resolve(value: Value): Promise<Json>;
  /** The same, with values as they are at this moment, which a later step may change. */
  resolveNow(value: Value): Promise<Json>;
  /** Runs `work` once in a deploy for each server and key. Later callers get its result. */
  once<T>(key: string, work: () => Promise<T>): Promise<T>;
  /** A job for another resource on the server, which this change has to act on too. */
  on(resource: Resource): Job;
  read(): Promise<Live | undefined>;
  /** Reads the resource, and fails unless it is deleted or all that the plan assumed of it still holds. */
  confirm(): Promise<Live | undefined>;
  /** The resource that this one lives in, as it was when the job began. Fails if that is not the planned one. */
  confirmParent(): Promise<Live | undefined>;
  /** Lists the whole server again. */
  observe(): Promise<Graph>;
  /** A request body with these fields, tokens filled in, and the marker if the kind keeps its own. */
  bodyOf(fields: Fields, marker: Marker): Promise<Body>;
  /** Records in the marker what is about to be done, so that the next deploy finishes it if this one is killed. */
  recordIntent(unfinished: Unfinished): Promise<void>;
  clearIntent(): Promise<void>;
  /** Writes the planned edits and the planned marker, with any additions to it. */
  commit(additions?: (current: Live) => Partial<Marker>): Promise<void>;
  /** Reads, modifies and writes this resource or another, again if someone else wrote in between. */
  modify(modification: (current: Live) => Modification, resource?: Resource): Promise<void>;
  /** Writes the marker to the resource that hosts it, with no check. `undefined` removes it. */
  writeHostedMarker(marker: Marker | undefined): Promise<void>;
  /**
   * Runs steps that need a project to be empty, with the leases and histories removed from it. It first waits for the
   * leases of other runs to end. The histories are written back if the project remains.
   */
  withoutRecords(project: string, steps: Steps): Promise<void>;
}

export interface Modification {
  readonly writes?: Iterable<FieldWrite>;
  /** `undefined` removes it. */
  readonly marker: Marker | undefined;
}

export async function runSteps(job: Job, steps: Steps): Promise<void> {
  for (const step of steps) if (step) await step(job);
}

export const useNewAddress: Step = async (job) => job.useNewAddress();
export const confirm: Step = (job) => job.confirm();
export const commit: Step = (job) => job.commit();
export const clearIntent: Step = (job) => job.clearIntent();

export function recordIntent(unfinished: Unfinished): Step {
  return (job) => job.recordIntent(unfinished);
}

/** Runs steps under a lock on their server, for requests that the server does not keep apart itself. */
export function locked(key: string, steps: Steps): Steps {
  return [(job) => job.client.locks.hold([key], () => runSteps(job, steps))];
}

type DiskUse = "guest" | "copy" | `${"copy" | "snapshot" | "image"} ${string}`;

/**
 * Locks an instance's or a volume's disk. Only work with the same `use` may overlap, because a snapshot ends the
 * server's file helper and so breaks a write, two changes to snapshots fail each other, and a copy freezes the guest.
 */
export function withDisk<T>({ locks }: Client, address: Address, use: DiskUse, work: () => Promise<T>): Promise<T> {
  const { kind, project = DEFAULT_PROJECT, pool, name } = address;
  return locks.hold([keyOf({ kind, project, pool, name })], work, use);
}

/** Runs steps under `withDisk`, for the instance or volume that the resource lives in. */
export function withParentDisk(use: DiskUse, steps: Steps): Steps {
  const step: Step = (job) => {
    const { client, address, resource } = job;
    const parent = { ...address, kind: resource.kind.facts.parentKind ?? "", name: address.parent ?? "" };
    return withDisk(client, parent, use, () => runSteps(job, steps));
  };
  return [step];
}

/** Shows how far a download or a move has come. */
export function withProgress(job: Job): WriteOptions {
  return { onProgress: ({ message, percent }) => job.progress(message, percent) };
}

/** A read whose result is shared by all jobs that ask for it within the same second. */
export function recently<Result>(job: Job, key: string, read: () => Promise<Result>): Promise<Result> {
  return job.once(`${key} at ${Math.floor(performance.now() / 1000)}`, read).catch(read);
}
