import { LxdcdkError, type Problem } from "@lxdcdk/core/manifest";
import type { Client } from "../client/index.js";
import {
  type Checkout,
  digestOfManifest,
  HISTORY_LIMITS,
  type History,
  historyOf,
  historyProfilesOf,
  manifestOf,
  type RecordedChange,
  type StoredEntry,
  withEntry,
} from "../model/history.js";
import type { Holder } from "../model/lease.js";
import type { PlannedStack } from "../plan/context.js";
import type { Program } from "../plan/planner.js";
import type { Change } from "../plan/types.js";
import { deployedBy, holdsCredential, manifestFor } from "./manifests.js";
import { removeHistories, writeHistory } from "./profile.js";

/** What the entries of one run have in common. */
export interface Run {
  readonly self: Holder;
  readonly checkout: Checkout;
  /** The name of the snapshots that it takes. */
  readonly snapshot?: string;
  readonly onNotice?: (notice: Problem) => void;
}

type StatusOf = (change: Change) => RecordedChange["status"];

/** Writes one run into the history of one stack: before its first change, so that a killed run shows too, and after its last. */
export class Recorder {
  readonly #stack: PlannedStack;
  readonly #client: Client;
  readonly #changes: readonly Change[];
  readonly #history: History;
  readonly #entry: StoredEntry;
  #hasFailed = false;

  /** The stack was read under the lease, and `client` writes under it. */
  constructor(
    private readonly program: Program,
    { stack, client }: { stack: PlannedStack; client: Client },
    private readonly run: Run,
  ) {
    [this.#stack, this.#client] = [stack, client];
    this.#changes = program.plan.changes.filter((change) => change.stack === stack.manifest.name);
    this.#history = historyOf(stack.state, stack.manifest.name, stack.home);
    this.#entry = this.#newEntry();
  }

  async begin(): Promise<void> {
    if (!this.#isRecorded()) return;
    const writing = this.#write(withEntry(this.#history, this.#entry));
    // A rollback that is killed must resume to the same target.
    await (this.#stack.rollback ? writing : writing.catch((error: unknown) => this.#notice(error)));
  }

  async end(statusOf: StatusOf): Promise<void> {
    const succeeded = this.#changes.every((change) => statusOf(change) === "done");
    const { manifest, home, state } = this.#stack;
    const work = async (): Promise<void> => {
      if (this.#isRecorded()) return this.#write(this.#ended(succeeded, statusOf));
      const profiles = succeeded && this.#removesStack() ? historyProfilesOf(state, manifest.name, home) : [];
      await removeHistories(
        this.#client,
        profiles.map(({ address }) => address),
      );
    };
    await work().catch((error: unknown) => this.#notice(error));
  }

  #removesStack(): boolean {
    const { removal, options } = this.program.request;
    return removal !== undefined && options.only === undefined;
  }

  #isRecorded(): boolean {
    const hasWork = this.#changes.length > 0 || this.#stack.rollback !== undefined;
    return hasWork && !this.#removesStack() && this.#history.unreadable !== "newer";
  }

  #newEntry(): StoredEntry {
    const { request, resources, tasks } = this.program;
    const { rollback, manifest } = this.#stack;
    const { self, checkout, snapshot } = this.run;
    const last = this.#history.entries.at(-1);
    // The times put the entries in order, and the server's clock is known only to the second.
    const time = Math.max(this.#client.transport.clock.now, last ? Date.parse(last.time) + 1 : 0);
    const moves = resources.flatMap(({ action, desired, live }): [string, string][] =>
      action && desired?.stack === manifest.name && live?.marker && live.marker.path !== desired.manifest.path
        ? [[live.marker.path, desired.manifest.path]]
        : [],
    );
    const takesSnapshots = tasks.some(({ snapshotsOf = [] }) =>
      snapshotsOf.some((it) => it.desired?.stack === manifest.name),
    );
    const { commit, dirty } = rollback?.target ?? checkout;
    return {
      number: (last?.number ?? 0) + 1,
      command: rollback ? "rollback" : request.removal ? "destroy" : "deploy",
      time: new Date(time).toISOString(),
      ...{ user: self.user, host: self.host, commit, dirty, outcome: "unfinished" },
      changes: this.#recorded(() => "unknown"),
      changeCount: this.#changes.length,
      snapshot: takesSnapshots ? snapshot : undefined,
      rollback: rollback && { to: rollback.to, from: rollback.from, data: rollback.data },
      moves: moves.length > 0 ? moves : undefined,
    };
  }

  #recorded(statusOf: StatusOf): RecordedChange[] {
    return this.#changes
      .map((change) => ({ action: change.action, path: change.path, status: statusOf(change) }))
      .sort((one, other) => Number(other.status === "failed") - Number(one.status === "failed"))
      .slice(0, HISTORY_LIMITS.changes);
  }

  #ended(succeeded: boolean, statusOf: StatusOf): History {
    const entry: StoredEntry = {
      ...this.#entry,
      outcome: succeeded ? "succeeded" : "failed",
      changes: this.#recorded(statusOf),
    };
    if (!succeeded) return withEntry(this.#history, entry);
    const { rollback } = this.#stack;
    if (rollback?.target) return withEntry(this.#history, { ...entry, manifest: rollback.target.manifest });
    const before = this.#history.entries.findLast(({ outcome }) => outcome === "succeeded");
    const { name } = this.#stack.manifest;
    // A rollback with no target has left the stack empty.
    const manifest = rollback
      ? manifestFor(name, { stacks: [this.#stack.manifest] })
      : deployedBy(this.program, this.#stack, () => before && manifestOf(this.#history, before));
    const isSafe = manifest && !holdsCredential(manifest) && !this.program.values.secrets.areIn(manifest);
    return withEntry(
      this.#history,
      { ...entry, manifest: manifest && digestOfManifest(manifest) },
      isSafe ? manifest : undefined,
    );
  }

  #write(history: History): Promise<void> {
    return writeHistory(this.#client, this.#stack.manifest.name, this.#stack.home, history);
  }

  /** A history that cannot be written costs the deploy nothing. */
  #notice(error: unknown): void {
    if (!LxdcdkError.is(error)) throw error;
    if (this.#hasFailed) return;
    this.#hasFailed = true;
    const message = `The history of stack "${this.#stack.manifest.name}" could not be written. ${error.message}`;
    this.run.onNotice?.({ message });
  }
}
