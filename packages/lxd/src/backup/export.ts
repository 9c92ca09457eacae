import { LxdcdkError } from "@lxdcdk/core/manifest";
import { allOf, type Operation, outcome, type Response, unlessMissing } from "../client/index.js";
import { tagOf } from "../model/address.js";
import type { Body } from "../model/body.js";
import { isMarkerKey } from "../model/marker.js";
import { type Job, withProgress } from "../provider/job.js";
import { awaitTasks, isAbout, tasksIn } from "../provider/operations.js";
import { changedSincePlan } from "../provider/recheck.js";
import { constructPathOf } from "../provider/resource.js";
import type { BackupWriter } from "./folder.js";

// Takes the server's export of one instance or volume into a backup.

/** The export on the server's own disk. Its name is fixed, so that the next backup finds what a killed one left. */
const STAGED = "lxdcdk-export";
/** The server itself deletes one that no backup comes back for. */
const STAGED_FOR_MS = 24 * 3600 * 1000;

/** Has the server read the job's resource, and returns the rest of the work, for which the service may run again. */
export async function exportInto(job: Job, writer: BackupWriter): Promise<() => Promise<void>> {
  const { client, resource, address } = job;
  const live = await job.confirm();
  if (!live) throw changedSincePlan(resource, "has been deleted");
  const path = constructPathOf(resource) ?? "";
  const name = `${address.kind}-${address.name.replace(/[^\w.-]/g, "_").slice(0, 100)}-${tagOf(path, JSON.stringify(address))}`;
  const archive = { path, address, body: summaryOf(live.body), file: `archives/${name}.backup` };
  const save = ({ body, headers }: Response): Promise<void> =>
    writer.addArchive(archive, withSize(job, body, Number(headers["content-length"])));

  await removeStaged(job);
  const { exportRequest } = resource.kind.snapshots ?? {};
  job.progress("exporting");
  if (client.server.extensions.has("direct_backup")) {
    const response = await client.download(job.api.url(address, "backups"), exportRequest);
    await allOf([save(response), awaitStreamedExport(job)]);
    return async () => {};
  }
  const expiry = new Date(client.transport.clock.now + STAGED_FOR_MS).toISOString();
  await client.write(
    "POST",
    job.api.url(address, "backups"),
    { ...exportRequest, name: STAGED, expires_at: expiry },
    withProgress(job),
  );
  return async () => {
    const remove = (): Promise<unknown> =>
      unlessMissing(client.write("DELETE", job.api.url(address, "backups", STAGED)));
    const response = await client.stream("GET", job.api.url(address, "backups", STAGED, "export")).finally(remove);
    // The server goes on sending the file that it has open, so a kill during the download leaves nothing behind.
    await save(response);
  };
}

const isExportOf = ({ address }: Job, task: Operation): boolean =>
  /back(ing )?up/i.test(task.description ?? "") && isAbout(task, address.name);

/** The stream of an export that fails can end as if it were whole. Only its operation tells, which the reply does not name. */
async function awaitStreamedExport(job: Job): Promise<void> {
  const { client, address } = job;
  const { project } = address;
  const [newest] = (await tasksIn(client, project))
    .filter((task) => isExportOf(job, task))
    .sort((one, other) => Date.parse(other.created_at ?? "") - Date.parse(one.created_at ?? ""));
  if (!newest)
    throw new LxdcdkError("The server does not list the export's operation, so the archive may be incomplete.");
  outcome(await client.waitFor(newest, { project }));
}

async function removeStaged(job: Job): Promise<void> {
  const { client, address, api } = job;
  const url = api.url(address, "backups", STAGED);
  await awaitTasks(client, address.project, (task) => isExportOf(job, task));
  if (await client.find(url)) await unlessMissing(client.write("DELETE", url));
}

async function* withSize(job: Job, chunks: AsyncIterable<Buffer>, total: number): AsyncGenerator<Buffer> {
  let [size, shown] = [0, -1];
  for await (const chunk of chunks) {
    size += chunk.length;
    const mebibytes = Math.floor(size / 2 ** 20);
    // A streamed export has no known size. A percentage of 0 marks the message as one that is redrawn.
    if (mebibytes > shown) job.progress(`downloading: ${mebibytes} MiB`, total > 0 ? (100 * size) / total : 0);
    shown = mebibytes;
    yield chunk;
  }
}

/** The archive has the whole config. The index has only what a plan needs, and so none of the secrets in it. */
function summaryOf({ config, devices, profiles, type, content_type }: Body): Body {
  const isNeeded = ([key]: [string, string]): boolean =>
    isMarkerKey(key) || /^volatile\.(.+\.hwaddr|cloud-init\.instance-id)$/.test(key);
  return {
    config: Object.fromEntries(Object.entries(config ?? {}).filter(isNeeded)),
    devices,
    profiles,
    type,
    content_type,
  };
}
