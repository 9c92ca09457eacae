import { apiPath, type Client, type Operation, poll, unlessCode } from "../client/index.js";

// The server carries on with an operation after the run that started it was killed.

/** A project's operations, with those that ended in the last few seconds. */
export async function tasksIn(client: Client, project: string | undefined): Promise<Operation[]> {
  const list = client.get<Record<string, Operation[]>>(apiPath(["operations"], { project, recursion: 1 }));
  const byStatus = (await unlessCode(list, "forbidden", "not-found")) ?? {};
  return Object.values(byStatus).flatMap((operations) => operations.filter((each) => each.class === "task"));
}

export async function runningTasks(client: Client, project: string | undefined): Promise<Operation[]> {
  return (await tasksIn(client, project)).filter(({ status_code }) => status_code < 200);
}

/** Whether an operation works on something of this name. LXD 6 names it in the metadata. */
export function isAbout({ resources, metadata }: Operation, name: string): boolean {
  const urls = [...Object.values(resources ?? {}).flat(), String(metadata?.entity_url)];
  return urls.some((url) => [name, encodeURIComponent(name)].includes(url.replace(/\?.*/, "").replace(/^.*\//, "")));
}

/** Waits until none of a project's operations passes a test. */
export async function awaitTasks(
  client: Client,
  project: string | undefined,
  test: (task: Operation) => boolean,
): Promise<void> {
  await poll(
    Infinity,
    () => runningTasks(client, project),
    (tasks) => !tasks.some(test),
  );
}
