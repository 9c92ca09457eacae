import { LxdcdkError, type Problem } from "@lxdcdk/core/manifest";
import { apiPath, type Client, poll, unlessCode, unlessMissing } from "../client/index.js";
import { type Address, DEFAULT_PROJECT } from "../model/address.js";
import { type Body, isBody } from "../model/body.js";
import { type Holder, isLease, type Lease, leaseOf, leasePrefix } from "../model/lease.js";
import { describeHolder, hasEnded } from "./holder.js";

// Reading the leases of other runs, and waiting for them.

/** A lease that has not been renewed for this long has lapsed. */
export const LAPSE_MS = 25_000;
export const DEFAULT_LOCK_TIMEOUT = 600;

export interface LeaseOptions {
  /** For how many seconds to wait while another run holds the lease of a stack. @default 600 */
  readonly lockTimeout?: number;
  /** Ends the wait. */
  readonly signal?: AbortSignal;
  /** Is told who holds a lease that is waited for, and of a lease that this client may not take. */
  readonly onNotice?: (notice: Problem) => void;
}

/** A stack on a server. */
export interface LeasedStack {
  readonly client: Client;
  readonly name: string;
  readonly home: string;
}

export interface Found extends Lease {
  readonly client: Client;
}

export const leaseUrl = ({ project, name }: Address): string => apiPath(["profiles", name], { project });

/** Lists names alone, since a list with bodies fails whenever another run removes its lease meanwhile. */
export async function leasesIn(client: Client, project: string, isWanted: (name: string) => boolean): Promise<Found[]> {
  const list = client.get<string[] | null>(apiPath(["profiles"], { project }));
  const urls = (await unlessCode(unlessMissing(list), "forbidden")) ?? [];
  const addresses = urls.map((url) => ({ kind: "profile", project, name: url.replace(/^.*\/|\?.*$/g, "") }));
  const reads = addresses
    .filter((address) => isLease(address) && isWanted(address.name))
    .map(async (address) => {
      const body = await client.find<Body>(leaseUrl(address), isBody);
      return body ? { ...leaseOf({ address, body }), client } : [];
    });
  return (await Promise.all(reads)).flat();
}

/**
 * The leases of some stacks, other than those with the token `except`. A lease is in its stack's home project, or in
 * the default one while the home project cannot have it.
 */
export async function leasesOf(stacks: readonly LeasedStack[], except?: string): Promise<Found[]> {
  const lists = [...new Set(stacks.map(({ client }) => client))].flatMap((client) => {
    const here = stacks.filter((stack) => stack.client === client);
    const prefixes = here.map(({ name, home }) => leasePrefix(name, home));
    const isWanted = (name: string): boolean =>
      prefixes.some((prefix) => name.startsWith(prefix) && name !== `${prefix}${except}`);
    return [...new Set([DEFAULT_PROJECT, ...here.map(({ home }) => home)])].map((project) =>
      leasesIn(client, project, isWanted),
    );
  });
  return (await Promise.all(lists)).flat();
}

export async function removeLeases(leases: readonly Pick<Found, "client" | "address">[]): Promise<void> {
  await Promise.all(leases.map(({ client, address }) => unlessMissing(client.write("DELETE", leaseUrl(address)))));
}

/** Judges leases, and waits for those that are held. All its waits share one time limit. */
export class LeaseWatch {
  readonly #firstSeen = new Map<string, number>();
  readonly #announced = new Set<string>();
  #secondsWaited = 0;

  constructor(readonly self: Holder) {}

  isHeld(lease: Found): boolean {
    const { address, text, record, client } = lease;
    // Watching it stay the same also ends a lease that cannot be read, or whose time lies ahead.
    const version = `${address.name} ${text}`;
    const firstSeen = this.#firstSeen.get(version) ?? performance.now();
    this.#firstSeen.set(version, firstSeen);
    const age = record ? client.transport.clock.atLeast - Date.parse(record.renewed) : 0;
    return Math.max(age, performance.now() - firstSeen) < LAPSE_MS && !hasEnded(lease, this.self);
  }

  /** Repeats an attempt until it returns no lease that is in its way. Returns false if the signal ends the wait. */
  async waitFor(attempt: () => Promise<readonly Found[]>, options: LeaseOptions): Promise<boolean> {
    const { lockTimeout = DEFAULT_LOCK_TIMEOUT, signal, onNotice } = options;
    const announcing = async (): Promise<readonly Found[]> => {
      const held = await attempt();
      for (const lease of held) {
        const message = `${heldBy(lease)} Waiting for up to ${lockTimeout} s.`;
        if (!this.#announced.has(message) && lockTimeout > 0) onNotice?.({ message });
        this.#announced.add(message);
      }
      return held;
    };
    const start = performance.now();
    const seconds = lockTimeout - this.#secondsWaited;
    const [held] = await poll(seconds, announcing, ({ length }) => length === 0 || signal?.aborted === true);
    this.#secondsWaited += (performance.now() - start) / 1000;
    if (!held || signal?.aborted) return !held;
    throw new LxdcdkError({
      message: `${heldBy(held)} It did not end within ${lockTimeout} s.`,
      mend: `Raise --lock-timeout. If that run is stuck, end it, or break its lease with \`lxdcdk unlock ${held.record?.stack ?? "STACK"}\`.`,
    });
  }
}

export function heldBy(lease: Lease): string {
  return `The lease of ${lease.record ? `stack "${lease.record.stack}"` : "a stack"} is held by ${describeHolder(lease)}.`;
}
