import type { Socket } from "node:net";
import type { Client } from "./client.js";
import { ConnectionError, ServerError, UNKNOWN_RESULT, unlessMissing } from "./errors.js";
import { type FileHost, isDirectory, pathBelow } from "./files.js";
import { retry } from "./waiting.js";

// The few requests of SFTP version 3 that do what the files API cannot: rename, change a mode or an owner,
// and tell the setuid, setgid and sticky bits.

const REQUEST = { init: 1, lstat: 7, setstat: 9, remove: 13, mkdir: 14, rmdir: 15, stat: 17, readlink: 19 };
const READS = [REQUEST.lstat, REQUEST.stat, REQUEST.readlink];
const EXTENDED = 200;
const STATUS = 101;
const NO_SUCH_FILE = 2;
const HAS = { owner: 2, mode: 4, times: 8 };
const TYPES: Readonly<Record<number, Entry["type"]>> = { 4: "directory", 8: "file", 10: "symlink" };

export interface FilePermissions {
  readonly uid?: number;
  readonly gid?: number;
  readonly mode?: number;
}

export interface Entry extends Required<FilePermissions> {
  readonly type: "file" | "directory" | "symlink" | "special file";
  readonly size: number;
  /** When its content last changed, in seconds since 1970. */
  readonly modified: number;
}

type Field = number | string | Buffer;

/**
 * Runs `use` with a connection to the file system of an instance or a volume. The server's file helper ends after some
 * idle seconds, even as a connection arrives. So a connection that breaks is opened again, unless `use` may have written.
 */
export function withSftp<T>(
  client: Client,
  host: FileHost,
  use: (sftp: Sftp) => Promise<T>,
  { onlyReads = false } = {},
): Promise<T> {
  let mayRepeat = true;
  const when = (error: unknown): boolean => mayRepeat && error instanceof ConnectionError;
  return retry({ when, retries: 2, minTimeout: 100, maxRetryTime: 10_000 }, async () => {
    const socket = await client.transport.upgrade(pathBelow(host, "sftp"), "sftp").catch(async (error: unknown) => {
      // A refused upgrade gives no reason. The files API fails for the same causes, gives one, and has its own retries.
      mayRepeat = false;
      await isDirectory(client, host, "/");
      mayRepeat = true;
      throw error;
    });
    try {
      const sftp = await Sftp.over(socket, client.guard, host.shift);
      mayRepeat = onlyReads;
      return await use(sftp);
    } finally {
      socket.destroy();
    }
  });
}

/** Takes one request at a time. A refusal is a `ServerError`, with status 404 for a missing path. */
export class Sftp {
  private readonly chunks: AsyncIterator<Buffer>;
  private readonly timeoutMs: number;
  private received = Buffer.alloc(0);
  private shift = { uid: 0, gid: 0 };
  private hasWritten = false;

  private constructor(
    private readonly socket: Socket,
    private readonly guard: Client["guard"],
  ) {
    this.chunks = socket[Symbol.asyncIterator]();
    this.timeoutMs = socket.timeout ?? 0;
  }

  static async over(socket: Socket, guard: Client["guard"], shift?: FileHost["shift"]): Promise<Sftp> {
    const sftp = new Sftp(socket, guard);
    await sftp.exchange(REQUEST.init, [3]);
    // The server's file helper undoes a shift, unless it was started before the shift was made.
    if (shift && ((await sftp.stat("/"))?.uid ?? 0) >= shift.uid) sftp.shift = shift;
    return sftp;
  }

  /** `undefined` if there is nothing at the path. */
  async stat(path: string, { followLink = false } = {}): Promise<Entry | undefined> {
    const reply = await unlessMissing(this.request(followLink ? REQUEST.stat : REQUEST.lstat, path));
    if (!reply) return undefined;
    // The servers always send the size, the owner, the mode and the times, which come in this order after the flags.
    const mode = reply.readUInt32BE(20);
    return {
      type: TYPES[mode >> 12] ?? "special file",
      size: Number(reply.readBigUInt64BE(4)),
      uid: reply.readUInt32BE(12) - this.shift.uid,
      gid: reply.readUInt32BE(16) - this.shift.gid,
      mode: mode & 0o7777,
      modified: reply.readUInt32BE(28),
    };
  }

  async readLink(path: string): Promise<string> {
    const reply = await this.request(REQUEST.readlink, path);
    return reply.toString("utf8", 8, 8 + reply.readUInt32BE(4));
  }

  async setModified(path: string, seconds: number): Promise<void> {
    await this.request(REQUEST.setstat, path, HAS.times, seconds, seconds);
  }

  /** Fails if anything is at the path, even a link. */
  async makeDirectory(path: string): Promise<void> {
    await this.request(REQUEST.mkdir, path, 0);
  }

  /** The owner goes first, since changing it clears the setuid and setgid bits. */
  async setPermissions(path: string, { uid, gid, mode }: Required<FilePermissions>): Promise<void> {
    await this.request(REQUEST.setstat, path, HAS.owner, uid + this.shift.uid, gid + this.shift.gid);
    await this.request(REQUEST.setstat, path, HAS.mode, withGoBits(mode));
  }

  /** Takes the place of any file at `to` in one step. */
  async rename(from: string, to: string): Promise<void> {
    await this.request(EXTENDED, "posix-rename@openssh.com", from, to);
  }

  /** Removes a file, or a directory that is empty, if it is there. */
  async remove(path: string, type: "file" | "directory" = "file"): Promise<void> {
    await unlessMissing(this.request(type === "file" ? REQUEST.remove : REQUEST.rmdir, path));
  }

  private async request(type: number, ...fields: Field[]): Promise<Buffer> {
    const id = 0;
    await this.guard();
    this.hasWritten ||= !READS.includes(type);
    const packet = await this.exchange(type, [id, ...fields]);
    const reply = packet.subarray(5);
    const code = packet[0] === STATUS ? reply.readUInt32BE(0) : 0;
    if (code === 0) return reply;
    throw new ServerError(code === NO_SUCH_FILE ? 404 : 500, reply.toString("utf8", 8, 8 + reply.readUInt32BE(4)));
  }

  private async exchange(type: number, fields: readonly Field[]): Promise<Buffer> {
    this.socket.setTimeout(this.timeoutMs).write(encode(Buffer.concat([Buffer.of(type), ...fields.map(encode)])));
    const packet = await this.take((await this.take(4)).readUInt32BE());
    // The connection may idle during a long upload, so it has no timeout between requests.
    this.socket.setTimeout(0);
    return packet;
  }

  private async take(length: number): Promise<Buffer> {
    while (this.received.length < length) {
      const { value } = await this.chunks.next().catch((cause: unknown) => Promise.reject(this.broken(cause)));
      if (!value) throw this.broken();
      this.received = Buffer.concat([this.received, value]);
    }
    const taken = this.received.subarray(0, length);
    this.received = this.received.subarray(length);
    return taken;
  }

  private broken(cause?: unknown): ConnectionError {
    const mend = this.hasWritten ? UNKNOWN_RESULT : undefined;
    return new ConnectionError({ message: "The connection to the guest's files broke.", mend }, { cause });
  }
}

/** Older servers read a mode as Go's `FileMode`, which has the setuid, setgid and sticky bits elsewhere. */
function withGoBits(mode: number): number {
  return mode | ((mode & 0o6000) << 12) | ((mode & 0o1000) << 11);
}

/** SFTP writes a number as four bytes, and text or bytes with their length first. */
function encode(field: Field): Buffer {
  if (typeof field !== "number") return Buffer.concat([encode(Buffer.byteLength(field)), Buffer.from(field)]);
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(field);
  return bytes;
}
