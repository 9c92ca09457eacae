import type { Readable } from "node:stream";
import { apiPath } from "./api.js";
import type { Client } from "./client.js";
import { ServerError, unlessMissing } from "./errors.js";
import type { Response } from "./transport.js";

export interface InstanceRef {
  readonly project: string;
  readonly name: string;
}

/** Whether a path in an instance is a directory, and no symlink to one. */
export async function isDirectory(client: Client, instance: InstanceRef, path: string): Promise<boolean> {
  const ask = (method: "HEAD" | "GET"): Promise<Response | undefined> =>
    unlessMissing(client.stream(method, filePath(instance, path)));
  const response = await ask("HEAD").catch(async (error: unknown) => {
    if (!(error instanceof ServerError)) throw error;
    // A refused HEAD has no body to say why, and the oldest servers refuse them all.
    const whole = await ask("GET");
    for await (const _ of whole?.body ?? []) break;
    return whole;
  });
  return response?.headers[`x-${client.server.flavor}-type`] === "directory";
}

/** Streams a file out of an instance; `undefined` if there is none. Read it to its end, or leave it with `break`. */
export async function readFile(
  client: Client,
  instance: InstanceRef,
  path: string,
): Promise<AsyncIterable<Buffer> | undefined> {
  return (await unlessMissing(client.stream("GET", filePath(instance, path))))?.body;
}

/** The names in a directory of an instance; `undefined` if there is no such directory. */
export async function listDirectory(
  client: Client,
  instance: InstanceRef,
  path: string,
): Promise<string[] | undefined> {
  if (!(await isDirectory(client, instance, path))) return undefined;
  return (await client.get<string[] | null>(filePath(instance, path))) ?? [];
}

/** Creates or overwrites a file, whose directory must exist. A stream is never held in memory. */
export async function writeFile(
  client: Client,
  instance: InstanceRef,
  path: string,
  content: string | Uint8Array | Readable,
): Promise<void> {
  const { flavor } = client.server;
  const headers = { [`x-${flavor}-type`]: "file", [`x-${flavor}-write`]: "overwrite" };
  await client.upload(filePath(instance, path), content, { headers });
}

function filePath({ project, name }: InstanceRef, path: string): string {
  return apiPath(["instances", name, "files"], { project, path });
}
