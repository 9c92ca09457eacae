import { LxdcdkError } from "@lxdcdk/core/manifest";
import { apiPath, type Client } from "../client/index.js";
import { isLedger, LEDGER_DESCRIPTION } from "../kinds/hosting.js";
import { kindOf } from "../kinds/index.js";
import { type Address, keyOf } from "../model/address.js";
import type { Body } from "../model/fields.js";
import { Locks } from "./locks.js";
import { type FieldWrite, rewritten, untilUncontested } from "./rewrite.js";

interface Batch {
  readonly writes: FieldWrite[];
  readonly written: Promise<void>;
}

/** Writes markers onto their hosts. Those that arrive while a host is being written share the next request. */
export class Hosts {
  readonly #locks = new Locks<string>();
  readonly #waiting = new Map<string, Batch>();

  constructor(private readonly client: Client) {}

  write(host: Address, writes: readonly FieldWrite[]): Promise<void> {
    const key = keyOf(host);
    const batch = this.#waiting.get(key) ?? this.#openBatch(key, host);
    batch.writes.push(...writes);
    return batch.written;
  }

  #openBatch(key: string, host: Address): Batch {
    const writes: FieldWrite[] = [];
    const written = this.#locks.hold([key], () => {
      this.#waiting.delete(key);
      return untilUncontested(() => this.#send(host, writes));
    });
    this.#waiting.set(key, { writes, written });
    return { writes, written };
  }

  async #send(host: Address, writes: readonly FieldWrite[]): Promise<void> {
    const kind = kindOf(host.kind);
    const stored = await kind.read(this.client, host);
    const body = rewritten(stored?.value ?? {}, writes);
    if (!body) return;
    if (!stored) return this.#createLedger(host, body);
    const isEmptyLedger = isLedger(host) && Object.keys({ ...body.config, ...body.devices }).length === 0;
    if (isEmptyLedger) await this.client.write("DELETE", kind.url(host));
    else await kind.write(this.client, host, body, stored.etag);
  }

  #createLedger(host: Address, body: Body): Promise<void> {
    if (!isLedger(host)) throw new LxdcdkError(`The ${host.kind} "${host.name}" that it is in has been deleted.`);
    const list = apiPath(kindOf(host.kind).collection(host), { project: host.project });
    return this.client.write("POST", list, { ...body, name: host.name, description: LEDGER_DESCRIPTION });
  }
}
