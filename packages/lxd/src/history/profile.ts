import { apiPath, type Client, hasCode, unlessMissing } from "../client/index.js";
import type { Address } from "../model/address.js";
import type { Body } from "../model/body.js";
import { type History, historyName, isHistory } from "../model/history.js";
import { readList } from "../provider/listing.js";

// The requests that write and remove histories. The stack's lease keeps two writers apart.

const urlOf = ({ project, name }: Pick<Address, "project" | "name">): string =>
  apiPath(["profiles", name], { project });

/** Does nothing while the home project does not exist. */
export function writeHistory(client: Client, stack: string, home: string, { config }: History): Promise<void> {
  const description = `The history of stack "${stack}", which lxdcdk keeps. No instance uses it.`;
  return write(client, home, { name: historyName(stack, home), description, config });
}

async function write(client: Client, project: string, { name = "", description, config }: Body): Promise<void> {
  await client.write("PUT", urlOf({ project, name }), { description, config }).catch((error: unknown) => {
    if (!hasCode(error, "not-found")) throw error;
    return unlessMissing(client.write("POST", apiPath(["profiles"], { project }), { name, description, config }));
  });
}

export async function removeHistories(
  client: Client,
  addresses: readonly Pick<Address, "project" | "name">[],
): Promise<void> {
  await Promise.all(addresses.map((address) => unlessMissing(client.write("DELETE", urlOf(address)))));
}

/** Removes the histories from a project for some work, and writes them back if the project is still there. */
export async function withoutHistories(client: Client, project: string, work: () => Promise<void>): Promise<void> {
  const profiles = (await unlessMissing(readList(client, apiPath(["profiles"], { project, recursion: 1 })))) ?? [];
  const histories = profiles.filter(({ name = "" }) => isHistory({ kind: "profile", name }));
  await removeHistories(
    client,
    histories.map(({ name = "" }) => ({ project, name })),
  );
  // Losing a history loses nothing else, so that must not hide how the work went.
  await work().finally(() => Promise.allSettled(histories.map((body) => write(client, project, body))));
}
