import type { Readable } from "node:stream";
import type { Client } from "./client.js";
import { ServerError, unlessMissing } from "./errors.js";
import { apiPath } from "./path.js";
import type { Response } from "./transport.js";

export interface InstanceRef {
  readonly project: string;
  readonly name: string;
}

/** The server applies these only to what it creates: a file that is overwritten keeps its own. */
export interface FilePermissions {
  readonly uid?: number;
  readonly gid?: number;
  readonly mode?: number;
}

export interface FileInfo extends Required<FilePermissions> {
  readonly type: "file" | "directory" | "symlink";
  /** A file's size in bytes. LXD 5.0 tells it to `readFile` only. */
  readonly size?: number;
}

export interface FileContent extends FileInfo {
  /** A file's bytes, or a symlink's absolute target. Must be read to its end, or left with `break`. */
  readonly content: AsyncIterable<Buffer>;
}

/** Describes a path in an instance without following a symlink; `undefined` if there is nothing. */
export async function statFile(client: Client, instance: InstanceRef, path: string): Promise<FileInfo | undefined> {
  try {
    const response = await unlessMissing(client.stream("HEAD", filePath(instance, path)));
    return response && describeFile(client, response);
  } catch (error) {
    if (!(error instanceof ServerError)) throw error;
    // A refused HEAD has no body to say why, and the oldest servers refuse them all.
    const file = await readFile(client, instance, path);
    if (!file) return undefined;
    const { content, ...info } = file;
    for await (const _ of content) break;
    return info;
  }
}

/** Streams a file out of an instance; `undefined` if there is none. */
export async function readFile(client: Client, instance: InstanceRef, path: string): Promise<FileContent | undefined> {
  const response = await unlessMissing(client.stream("GET", filePath(instance, path)));
  return response && { ...describeFile(client, response), content: response.body };
}

/** The names in a directory of an instance; `undefined` if there is no such directory. */
export async function listDirectory(
  client: Client,
  instance: InstanceRef,
  path: string,
): Promise<string[] | undefined> {
  if ((await statFile(client, instance, path))?.type !== "directory") return undefined;
  return (await client.get<string[] | null>(filePath(instance, path))) ?? [];
}

/** Creates or overwrites a file, whose directory must exist. A stream is never held in memory. */
export async function writeFile(
  client: Client,
  instance: InstanceRef,
  path: string,
  content: string | Uint8Array | Readable,
  permissions: FilePermissions = {},
): Promise<void> {
  await client.upload(filePath(instance, path), content, { headers: fileHeaders(client, "file", permissions) });
}

/** Creates a directory, whose parent must exist. One that is already there is left as it is. */
export async function makeDirectory(
  client: Client,
  instance: InstanceRef,
  path: string,
  permissions: FilePermissions = {},
): Promise<void> {
  await client.upload(filePath(instance, path), "", { headers: fileHeaders(client, "directory", permissions) });
}

/** Deletes a file, a symlink or an empty directory, if it is there. */
export async function deleteFile(client: Client, instance: InstanceRef, path: string): Promise<void> {
  await unlessMissing(client.write("DELETE", filePath(instance, path)));
}

function filePath({ project, name }: InstanceRef, path: string): string {
  return apiPath(["instances", name, "files"], { project, path });
}

function fileHeaders(client: Client, type: FileInfo["type"], permissions: FilePermissions): Record<string, string> {
  const { uid, gid, mode } = permissions;
  // The leading zero is what makes the server read the mode as octal.
  const fields = { type, write: "overwrite", uid, gid, mode: mode === undefined ? mode : `0${mode.toString(8)}` };
  return Object.fromEntries(
    Object.entries(fields).flatMap(([field, value]) =>
      value === undefined ? [] : [[`x-${client.server.flavor}-${field}`, String(value)]],
    ),
  );
}

function describeFile(client: Client, { headers }: Response): FileInfo {
  const field = (name: string): string => String(headers[`x-${client.server.flavor}-${name}`]);
  const type = field("type") as FileInfo["type"];
  const length = headers["content-length"];
  return {
    type,
    uid: Number(field("uid")),
    gid: Number(field("gid")),
    mode: Number.parseInt(field("mode"), 8),
    ...(type === "file" && length !== undefined && { size: Number(length) }),
  };
}
