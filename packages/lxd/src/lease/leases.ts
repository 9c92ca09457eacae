import { randomBytes, randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { allOf, apiPath, type Client, hasCode } from "../client/index.js";
import { type Address, DEFAULT_PROJECT } from "../model/address.js";
import type { Body } from "../model/body.js";
import { LEASE_KEY, LEASE_VERSION, type LeaseRecord, leasePrefix } from "../model/lease.js";
import { abandoned } from "./holder.js";
import {
  type Found,
  LAPSE_MS,
  type LeasedStack,
  type LeaseOptions,
  type LeaseWatch,
  leasesIn,
  leasesOf,
  leaseUrl,
  removeLeases,
} from "./watch.js";

// The servers have no atomic test and write. So a run first creates its own leases and then looks for others, and of
// two runs at least one sees the other. It then removes its own and tries again, which also rules out a deadlock.

const RENEWAL_MS = 5000;
/** No write starts later than this after a renewal. The rest of the time covers the clocks and the write's way. */
const TRUSTED_MS = LAPSE_MS - 5000;
const LONGEST_BACKOFF_MS = 400;

/** A stack, and the projects in which to create its lease. */
export interface Claimed extends LeasedStack {
  readonly projects: readonly string[];
}

interface Own {
  readonly stack: LeasedStack;
  readonly client: Client;
  readonly address: Address;
}

/** The leases of one run. */
export class Leases {
  readonly #token = randomBytes(6).toString("hex");
  #own: Own[] = [];
  #since: number | undefined;
  #isTrusted = (): boolean => false;
  #renewal: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  /** Why this run may start nothing more. */
  loss: string | undefined;
  /** The leases of other runs that had lapsed when this run took its own. */
  lapsed: readonly Found[] = [];

  constructor(
    private readonly stacks: readonly Claimed[],
    private readonly watch: LeaseWatch,
    private readonly options: LeaseOptions,
  ) {}

  /** Waits until this run has the leases of all its stacks. Returns false if the signal ends the wait. */
  async take(): Promise<boolean> {
    let isContended = false;
    const attempt = async (): Promise<Found[]> => {
      const held = isContended ? (await this.#others()).filter((lease) => this.watch.isHeld(lease)) : [];
      isContended = true;
      return held.length > 0 ? held : this.#createAndLook();
    };
    if (!(await this.watch.waitFor(attempt, this.options))) return false;
    // A renewal that fails is tried again, at the latest before the next write that needs it.
    this.#timer = setInterval(() => this.#renew().catch(() => undefined), RENEWAL_MS).unref();
    return true;
  }

  /** Rejects unless this run still has its leases. */
  readonly confirm = async (): Promise<void> => {
    while (this.loss === undefined && this.#own.length > 0 && !this.#isTrusted()) await this.#renew();
    if (this.loss !== undefined) throw new LxdcdkError(this.loss);
  };

  /** A lease that cannot be removed lapses by itself. */
  async release(): Promise<void> {
    clearInterval(this.#timer);
    await removeLeases(this.#own.splice(0)).catch(() => abandoned.add(this.#token));
  }

  /** Removes every lease from a project, once no other run holds one there. This run keeps those that it has elsewhere. */
  async clear(client: Client, project: string): Promise<void> {
    const attempt = async (): Promise<Found[]> => {
      const found = await leasesIn(client, project, () => true);
      const held = found.filter((lease) => lease.token !== this.#token && this.watch.isHeld(lease));
      if (held.length > 0) return held;
      this.#own = this.#own.filter(
        (own) => own.client.transport !== client.transport || own.address.project !== project,
      );
      await removeLeases(found);
      return [];
    };
    if (!(await this.watch.waitFor(attempt, this.options))) throw new LxdcdkError("The deploy was interrupted.");
  }

  #others(): Promise<Found[]> {
    return leasesOf(this.stacks, this.#token);
  }

  /** Returns the leases that are in the way, if any. */
  async #createAndLook(): Promise<Found[]> {
    const isRecent = timer(TRUSTED_MS);
    this.#since = undefined;
    const creations = this.stacks.flatMap((stack) => stack.projects.map((project) => this.#create(stack, project)));
    // Every request ends before a failure is thrown, so that `release` misses no lease.
    await allOf(creations);
    const others = await this.#others();
    // After a pause of this run, a lease that it read before the pause would only seem to have lapsed.
    const held = others.filter((lease) => !isRecent() || this.watch.isHeld(lease));
    if (held.length > 0) {
      await removeLeases(this.#own);
      this.#own = [];
      await sleep(randomInt(LONGEST_BACKOFF_MS));
      return held;
    }
    // The holder of a lapsed lease may only be asleep. It stops when it finds its lease gone.
    await removeLeases(others).catch(unlessForbidden);
    this.lapsed = others;
    this.#isTrusted = isRecent;
    for (const { name } of this.stacks.filter((stack) => !this.#own.some((own) => own.stack === stack))) {
      const message = `This client may not create a profile, so it goes on without the lease of stack "${name}".`;
      this.options.onNotice?.({ message, mend: "See to it that no other deploy runs meanwhile." });
    }
    return [];
  }

  async #create(stack: Claimed, project: string): Promise<void> {
    const name = `${leasePrefix(stack.name, stack.home)}${this.#token}`;
    const own = { stack, client: stack.client, address: { kind: "profile", project, name } };
    // It is noted first, since the server may create it although its reply is lost.
    this.#own.push(own);
    try {
      await stack.client.write("POST", apiPath(["profiles"], { project }), { name, ...this.#bodyOf(stack) });
    } catch (error) {
      if (!hasCode(error, "forbidden", "not-found")) throw error;
      this.#own = this.#own.filter((each) => each !== own);
      // The home project has been deleted since the plan was made.
      const isLeftWithout = hasCode(error, "not-found") && !stack.projects.includes(DEFAULT_PROJECT);
      if (isLeftWithout && project !== DEFAULT_PROJECT) await this.#create(stack, DEFAULT_PROJECT);
    }
  }

  #bodyOf({ client, name: stack, home }: LeasedStack): Body {
    const now = client.transport.clock.now;
    this.#since ??= now;
    const [since, renewed] = [new Date(this.#since).toISOString(), new Date(now).toISOString()];
    const record: LeaseRecord = { v: LEASE_VERSION, stack, home, ...this.watch.self, since, renewed };
    const description = `Held by the run of lxdcdk that is changing stack "${stack}". No instance uses it.`;
    return { description, config: { [LEASE_KEY]: JSON.stringify(record) } };
  }

  #renew(): Promise<void> {
    this.#renewal ??= this.#renewOnce().finally(() => {
      this.#renewal = undefined;
    });
    return this.#renewal;
  }

  /** Once the leases may have lapsed, another run may have taken over, so this looks before it writes and again after. */
  async #renewOnce(): Promise<void> {
    if (!this.#isTrusted()) await this.#lookForSuccessor();
    if (this.loss !== undefined) return;
    const isRecent = timer(TRUSTED_MS);
    const renew = (own: Own): Promise<unknown> =>
      own.client.write("PUT", leaseUrl(own.address), this.#bodyOf(own.stack)).catch((error: unknown) => {
        if (!hasCode(error, "not-found")) throw error;
        if (this.#own.includes(own)) this.#lose();
      });
    await Promise.all(this.#own.map(renew));
    if (!this.#isTrusted()) await this.#lookForSuccessor();
    this.#isTrusted = isRecent;
  }

  async #lookForSuccessor(): Promise<void> {
    const found = await leasesOf(this.stacks);
    const kept = this.#own.filter(({ address }) => found.some((lease) => lease.address.name === address.name));
    const isTakenOver = found.some((lease) => lease.token !== this.#token && this.watch.isHeld(lease));
    if (isTakenOver || kept.length < this.#own.length) this.#lose();
    this.#own = kept;
  }

  #lose(): void {
    clearInterval(this.#timer);
    this.loss = "This run has lost its lease: it was paused for too long, or someone ran `lxdcdk unlock`.";
  }
}

function unlessForbidden(error: unknown): void {
  if (!hasCode(error, "forbidden")) throw error;
}

/** Returns a test for whether less than this time has passed. The wall clock counts a suspend, and the other cannot be set. */
function timer(milliseconds: number): () => boolean {
  const [wall, steady] = [Date.now(), performance.now()];
  return () => Math.max(Date.now() - wall, performance.now() - steady) < milliseconds;
}
