// Not lxdcdk's own client, so that a fault in it cannot hide itself.
import { readFile } from "node:fs/promises";
import { request } from "node:http";
import { text } from "node:stream/consumers";

function send(socketPath: string, method: string, path: string, body?: unknown): Promise<string> {
  return new Promise((resolve, reject) => {
    const isFile = body instanceof Buffer;
    const payload = isFile ? body : (JSON.stringify(body) ?? "");
    const type = isFile ? "application/octet-stream" : "application/json";
    const headers = { "content-type": type, "content-length": Buffer.byteLength(payload) };
    request({ socketPath, method, path, headers, agent: false }, (response) => resolve(text(response)))
      .on("error", reject)
      .end(payload);
  });
}

export async function api(socketPath: string, method: string, path: string, body?: unknown): Promise<any> {
  const reply = JSON.parse(await send(socketPath, method, path, body));
  const fail = (message: string, status: number) =>
    Object.assign(new Error(`${method} ${path}: ${message}`), { status });
  if (reply.type === "error") throw fail(reply.error, reply.error_code);
  if (reply.type !== "async" || reply.metadata.class !== "task") return reply.metadata;
  const operation = await api(socketPath, "GET", `/1.0/operations/${reply.metadata.id}/wait`);
  if (operation.status !== "Success") throw fail(operation.err, operation.status_code);
  return operation;
}

/** Has the server record the output, because on a busy machine `lxc exec` of LXD 5.0 now and then never returns. */
export async function sh(socketPath: string, instance: string, script: string, project: string): Promise<string> {
  const query = `?project=${encodeURIComponent(project)}`;
  const body = { command: ["sh", "-c", script], "record-output": true };
  const { metadata } = await api(socketPath, "POST", `/1.0/instances/${instance}/exec${query}`, body);
  const take = async (stream: number): Promise<string> => {
    const log = `${metadata.output[stream].split("?")[0]}${query}`;
    const content = await send(socketPath, "GET", log);
    await api(socketPath, "DELETE", log);
    return content;
  };
  const [stdout, stderr] = [await take(1), await take(2)];
  if (metadata.return !== 0)
    throw new Error(`\`${script}\` in ${instance} exited ${metadata.return}. ${stderr}${stdout}`);
  return stdout.replace(/\n$/, "");
}

/** Returns the fingerprint. It avoids `lxc`, which now and then never returns on a busy machine. */
export async function importImage(socketPath: string, file: string, aliases: readonly string[]): Promise<string> {
  const { fingerprint } = (await api(socketPath, "POST", "/1.0/images", await readFile(file))).metadata;
  for (const name of aliases) await api(socketPath, "POST", "/1.0/images/aliases", { name, target: fingerprint });
  return fingerprint;
}
