import { once } from "node:events";
import { mkdtemp } from "node:fs/promises";
import {
  type ClientRequest,
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  request,
  type ServerResponse,
} from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import type { Duplex } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { setTimeout } from "node:timers/promises";
import type { Sandbox } from "@lxdcdk/lxd/sandbox";

export interface ProxiedRequest {
  readonly method: string;
  /** The path and the query. */
  readonly url: string;
  readonly headers: IncomingHttpHeaders;
  /** Parsed if it is JSON, else the bytes; `undefined` if there are none. */
  readonly body: any;
  /** Anything but a `GET` or a `HEAD`, unless it writes a lease or a history. */
  readonly isWrite: boolean;
  readonly isLeaseWrite: boolean;
  readonly isHistoryWrite: boolean;
}

export interface ProxiedReply {
  status: number;
  headers: IncomingHttpHeaders;
  /** Parsed if it is JSON, else the bytes. A string or bytes are sent as they are. */
  body: any;
}

/** What Incus answers when some other interface goes while it brings a bridge up or down. */
export const INTERFACE_VANISHED = {
  status: 500,
  body: {
    type: "error",
    error: "Failed to delete bridge children interfaces: exit status 1 (Device veth0 does not exist.)",
    error_code: 500,
  },
};

export type Fault =
  /** Drops the connection before the daemon hears of the request, or after it has answered. */
  | { cut: "before" | "after"; stayDead?: boolean }
  /**
   * Drops the connections to the daemon and to the client `afterMs` after the request was sent, as `kill -9` does. The
   * client gets no answer, even if the daemon gives one sooner.
   */
  | { cut: "during"; afterMs: number; stayDead?: boolean }
  /** Lets a connection upgrade, and drops it in place of the client's message with this number, counting from 1. */
  | { cutAtMessage: number }
  /** Never answers. With "after", the daemon has done the work. */
  | { stall: "before" | "after" }
  /** Answers in the daemon's place. */
  | { reply: { status: number; headers?: IncomingHttpHeaders; body: unknown } }
  /** Changes the daemon's reply in place. The client waits meanwhile. */
  | { rewrite: (reply: ProxiedReply) => unknown };

/** Called before each request is forwarded. The request waits for it, so it can also act in between. */
export type Hook = (request: ProxiedRequest) => Fault | undefined | Promise<Fault | undefined>;

/** Starts a proxy in front of a sandbox's socket. Close it when the test ends. */
export async function startProxy(sandbox: Sandbox): Promise<FaultProxy> {
  const proxy = new FaultProxy(sandbox, join(await mkdtemp(join(sandbox.dir, "proxy-")), "unix.socket"));
  await proxy.listening;
  return proxy;
}

/** Watches, slows and breaks the traffic to a real daemon. */
export class FaultProxy {
  /** Every request since the last `reset`, in order of arrival. */
  requests: ProxiedRequest[] = [];
  /** Milliseconds added to each request. */
  latency = 0;
  hook: Hook | undefined;
  /** Whether the hook also gets the writes to leases. */
  hooksLeases = false;
  /** While true, every connection is dropped. */
  dead = false;
  /** The daemon's answer to the last request that was cut in flight. It comes once the daemon has ended that work. */
  lostAnswer: Promise<any> = Promise.resolve();
  /** The sandbox's variables, pointing at the proxy. */
  readonly env: Record<string, string>;
  readonly listening: Promise<unknown>;
  readonly #server = createServer();
  readonly #connections = new Set<Duplex>();

  constructor(
    private readonly sandbox: Sandbox,
    readonly socket: string,
  ) {
    this.env = { ...sandbox.env, [`${sandbox.server.toUpperCase()}_SOCKET`]: socket };
    // A real daemon does not close idle connections.
    this.#server.keepAliveTimeout = 0;
    this.#server.on("connection", (connection) => {
      if (this.dead) connection.destroy();
      this.#connections.add(connection.on("close", () => this.#connections.delete(connection)));
    });
    this.#server.on("request", (incoming, outgoing) => this.#relay(incoming, outgoing));
    this.#server.on("upgrade", (incoming, connection, head) => this.#tunnel(incoming, connection, head));
    this.listening = once(this.#server.listen(socket).unref(), "listening");
  }

  get writes(): ProxiedRequest[] {
    return this.requests.filter(({ isWrite }) => isWrite);
  }

  /** Forgets the requests, the hook and the latency, and comes back to life. */
  reset(): void {
    this.requests = [];
    this.latency = 0;
    this.hook = undefined;
    this.dead = false;
  }

  /** Drops every connection, and every new one until `reset`. */
  kill(): void {
    this.dead = true;
    for (const connection of this.#connections) connection.destroy();
  }

  async close(): Promise<void> {
    this.kill();
    await new Promise((resolve) => this.#server.close(resolve));
  }

  async #admit(incoming: IncomingMessage, bytes: Buffer): Promise<Fault | undefined> {
    const { method = "GET", url = "/", headers } = incoming;
    const [body, isRead] = [decode(bytes) as any, method === "GET" || method === "HEAD"];
    const isLeaseWrite = !isRead && `${url} ${body?.name}`.includes("lxdcdk-lease-");
    const isHistoryWrite = !isRead && `${url} ${body?.name}`.includes("lxdcdk-history-");
    const isWrite = !isRead && !isLeaseWrite && !isHistoryWrite;
    const seen = { method, url, headers, body, isWrite, isLeaseWrite, isHistoryWrite };
    this.requests.push(seen);
    const fault = isLeaseWrite && !this.hooksLeases ? undefined : await this.hook?.(seen);
    if (this.latency > 0) await setTimeout(this.latency);
    return this.dead ? { cut: "before" } : fault;
  }

  /** Carries out a cut or a stall that is due at this moment, and tells whether it did. */
  #interrupts(fault: Fault | undefined, moment: "before" | "during" | "after", connection: Duplex): boolean {
    if (fault && "stall" in fault) return fault.stall === moment;
    if (!fault || !("cut" in fault) || fault.cut !== moment) return false;
    connection.destroy();
    if (fault.stayDead) this.kill();
    return true;
  }

  // A broken connection on one side breaks the other. An error in a hook is left to fail the test run.
  async #relay(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const connection = incoming.socket;
    const drop = () => void connection.destroy();
    const bytes = await buffer(incoming).catch(drop);
    if (!bytes) return;
    const fault = await this.#admit(incoming, bytes);
    if (this.#interrupts(fault, "before", connection)) return;
    if (fault && "reply" in fault) return send(outgoing, { headers: {}, ...fault.reply });
    if (fault && "afterMs" in fault) {
      await this.#abandon(incoming, bytes, fault.afterMs);
      return void this.#interrupts(fault, "during", connection);
    }

    const answer = await this.#forward(incoming, bytes).catch(drop);
    if (!answer) return;
    const { statusCode: status = 500, headers } = answer;
    if (!fault) return pipeline(answer, outgoing.writeHead(status, withoutFraming(headers))).catch(drop);
    const body = await buffer(answer).catch(drop);
    if (this.#interrupts(fault, "after", connection) || !body) return;
    const reply = { status, headers, body: decode(body) };
    if ("rewrite" in fault) await fault.rewrite(reply);
    send(outgoing, reply);
  }

  #open({ method, url: path, headers }: IncomingMessage): ClientRequest {
    return request({ socketPath: this.sandbox.socket, method, path, headers, agent: false });
  }

  #forward(incoming: IncomingMessage, bytes: Buffer): Promise<IncomingMessage> {
    return new Promise((resolve, reject) =>
      this.#open(incoming).on("response", resolve).on("error", reject).end(bytes),
    );
  }

  /** Sends a request, and hangs up after a delay or when the daemon answers, whichever comes first. */
  async #abandon(incoming: IncomingMessage, bytes: Buffer, afterMs: number): Promise<void> {
    const sent = this.#open(incoming);
    this.lostAnswer = once(sent, "response")
      .then(async ([answer]) => decode(await buffer(answer)))
      .catch(() => undefined);
    const timeIsUp = new Promise((resolve) => sent.end(bytes, () => setTimeout(afterMs).then(resolve)));
    await Promise.race([this.lostAnswer, timeIsUp]);
    // The daemon cancels a request when it reads the end of the connection, but can still answer on the open half.
    sent.socket?.end();
  }

  /** An upgraded connection can be cut, or stalled before it opens, and is otherwise passed on untouched. */
  async #tunnel(incoming: IncomingMessage, connection: Duplex, head: Buffer): Promise<void> {
    connection.on("error", () => connection.destroy());
    const fault = await this.#admit(incoming, Buffer.alloc(0));
    if (this.#interrupts(fault, "before", connection)) return;
    const daemon = connect(this.sandbox.socket);
    if (fault && "cutAtMessage" in fault) {
      let messages = 0;
      connection.on("data", () => {
        if (++messages === fault.cutAtMessage) for (const side of [daemon, connection]) side.destroy();
      });
    }
    const headers = Object.entries(incoming.headers).map(([name, value]) => `${name}: ${value}\r\n`);
    daemon.write(`${incoming.method} ${incoming.url} HTTP/1.1\r\n${headers.join("")}\r\n`);
    daemon.write(head);
    await Promise.allSettled([pipeline(connection, daemon), pipeline(daemon, connection)]);
  }
}

function decode(bytes: Buffer): unknown {
  try {
    return bytes.length === 0 ? undefined : JSON.parse(bytes.toString());
  } catch {
    return bytes;
  }
}

function withoutFraming(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  const { connection: _connection, "transfer-encoding": _encoding, ...rest } = headers;
  return rest;
}

function send(outgoing: ServerResponse, { status, headers, body }: ProxiedReply): void {
  const bytes = Buffer.isBuffer(body) || typeof body === "string" ? body : (JSON.stringify(body) ?? "");
  const length = String(Buffer.byteLength(bytes));
  outgoing.writeHead(status, {
    "content-type": "application/json",
    ...withoutFraming(headers),
    "content-length": length,
  });
  outgoing.end(bytes);
}
