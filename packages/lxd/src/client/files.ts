import type { Readable } from "node:stream";
import { apiPath } from "./api.js";
import type { Client } from "./client.js";
import { ServerError, unlessMissing } from "./errors.js";
import type { Response } from "./transport.js";

export interface InstanceRef {
  readonly project: string;
  readonly name: string;
}

/** What the server serves the files of: an instance or, with `pool`, a custom volume. */
export interface FileHost extends InstanceRef {
  readonly pool?: string;
  readonly member?: string;
  /** What the server has added to the ids of a volume's files, for the container that last mounted it. */
  readonly shift?: { readonly uid: number; readonly gid: number };
}

export function pathBelow({ project, name, pool, member }: FileHost, endpoint: string, path?: string): string {
  const collection = pool === undefined ? ["instances"] : ["storage-pools", pool, "volumes", "custom"];
  return apiPath([...collection, name, endpoint], { project, path, target: member });
}

/** Whether a path is a directory, and no symlink to one. */
export async function isDirectory(client: Client, host: FileHost, path: string): Promise<boolean> {
  const ask = (method: "HEAD" | "GET"): Promise<Response | undefined> =>
    unlessMissing(client.stream(method, pathBelow(host, "files", path)));
  const response = await ask("HEAD").catch(async (error: unknown) => {
    if (!(error instanceof ServerError)) throw error;
    // A refused HEAD has no body to say why, and the oldest servers refuse them all.
    const whole = await ask("GET");
    for await (const _ of whole?.body ?? []) break;
    return whole;
  });
  return response?.headers[`x-${client.server.flavor}-type`] === "directory";
}

/** Streams a file; `undefined` if there is none. Read it to its end, or leave it with `break`. */
export async function readFile(
  client: Client,
  host: FileHost,
  path: string,
): Promise<AsyncIterable<Buffer> | undefined> {
  return (await unlessMissing(client.stream("GET", pathBelow(host, "files", path))))?.body;
}

/** The names in a directory; `undefined` if there is no such directory. */
export async function listDirectory(client: Client, host: FileHost, path: string): Promise<string[] | undefined> {
  if (!(await isDirectory(client, host, path))) return undefined;
  return (await client.get<string[] | null>(pathBelow(host, "files", path))) ?? [];
}

/** Creates or overwrites a file, whose directory must exist. A stream is never held in memory. */
export async function writeFile(
  client: Client,
  host: FileHost,
  path: string,
  content: string | Uint8Array | Readable,
): Promise<void> {
  const { flavor } = client.server;
  const headers = { [`x-${flavor}-type`]: "file", [`x-${flavor}-write`]: "overwrite" };
  await client.upload(pathBelow(host, "files", path), content, { headers });
}
