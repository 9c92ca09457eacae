import pLimit, { type LimitFunction } from "p-limit";
import type { Client } from "../client/index.js";

const queues = new WeakMap<Client, Map<string, LimitFunction>>();

/** Runs one piece of work at a time for each server and subject, where the server would let two trample each other. */
export function inTurn<Result>(client: Client, subject: string, work: () => Promise<Result>): Promise<Result> {
  const ofServer = queues.get(client) ?? new Map<string, LimitFunction>();
  const queue = ofServer.get(subject) ?? pLimit(1);
  queues.set(client, ofServer.set(subject, queue));
  return queue(work);
}
