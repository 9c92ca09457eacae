import { closureOf } from "../model/collections.js";
import type { Program } from "../plan/planner.js";
import type { Job, Step } from "../provider/job.js";
import { quiesceService, resumeService } from "../provider/quiesce.js";
import { isRunning, type Resource } from "../provider/resource.js";
import { exportInto } from "./export.js";
import type { BackupWriter } from "./folder.js";

/**
 * Gives each export its steps. An instance with hooks is exported together with the volumes that it mounts, and with
 * the other instances with hooks that mount any of those, so that all are quiesced meanwhile.
 */
export function withExports(program: Program, writer: BackupWriter): Program {
  const subjects = new Set(program.tasks.flatMap(({ resource, change }) => (change ? resource : [])));
  const hooked = program.resources.filter(
    (it) => it.desired?.manifest.options?.backup && !it.desired.adopts && isRunning(it),
  );
  const dataOf = new Map(
    hooked.map((it) => [it, [it, ...(it.kind.snapshots?.mounted?.(it) ?? [])].filter((each) => subjects.has(each))]),
  );
  const neighbours = (resource: Resource): Resource[] => [
    ...(dataOf.get(resource) ?? []),
    ...hooked.filter((instance) => dataOf.get(instance)?.includes(resource)),
  ];
  const stepOf =
    (subject: Resource): Step =>
    (job) => {
      const group = [...closureOf([subject], neighbours)];
      const key = group
        .map((each) => program.resources.indexOf(each))
        .sort()
        .join();
      const [instances, exported] = [group.filter((it) => dataOf.has(it)), group.filter((it) => subjects.has(it))];
      return job.once(`export ${key}`, () => exportQuiesced(job, instances, exported, writer));
    };
  return {
    ...program,
    tasks: program.tasks.map((task) => (task.change ? { ...task, steps: [stepOf(task.resource)] } : task)),
  };
}

async function exportQuiesced(
  job: Job,
  instances: readonly Resource[],
  subjects: readonly Resource[],
  writer: BackupWriter,
): Promise<void> {
  await writer.prepare();
  const failures: unknown[] = [];
  const attempt = (work: Promise<unknown>): Promise<unknown> => work.catch((error: unknown) => failures.push(error));
  const downloads: (() => Promise<void>)[] = [];
  await Promise.all(instances.map((instance) => attempt(quiesceService(job.on(instance)))));
  for (const subject of subjects) {
    if (failures.length === 0) {
      // The operations of two exports are told apart only by the name of their subject.
      const exporting = job.client.locks.hold([`export ${subject.address.name}`], () =>
        exportInto(job.on(subject), writer),
      );
      await attempt(exporting.then((rest) => downloads.push(rest)));
    }
  }
  await Promise.all(instances.map((instance) => attempt(resumeService(job.on(instance)))));
  // A download also removes the export from the server, so each runs whatever has failed.
  for (const download of downloads) await attempt(download());
  if (failures.length > 0) throw failures[0];
}
