import { withDisk } from "../kinds/disk-turns.js";
import { constructPathOf, type Draft, isMarkerOnly, isNew } from "../kinds/draft.js";
import type { Job } from "../kinds/job.js";
import { DEFAULT_PROJECT, keyOf } from "../model/address.js";
import type { Access } from "./access.js";
import type { SafetySnapshot } from "./events.js";

/** Takes a snapshot of each resource that can have one, before the first change in place to it or in it. */
export class SafetyNet {
  readonly snapshots: SafetySnapshot[] = [];
  readonly #name = `lxdcdk-${new Date().toISOString().replace(/[-:]/g, "").replace(/[T.]/g, "-").slice(0, -1)}`;

  async protect(job: Job, { client, store }: Access): Promise<void> {
    const subject = subjectOf(job.draft);
    const restoreCommand = subject?.kind.restoreCommand;
    if (!subject || !restoreCommand) return;
    const name = this.#name;
    await job.once(`snapshot ${keyOf(subject.address)}`, async () => {
      const address = store.addressOf(subject);
      if (subject === job.draft) await job.confirm();
      // Restoring brings back the marker too, which must then still be valid under the new name.
      if (subject === job.draft && keyOf(address) !== keyOf(subject.address))
        await job.intend({ movingTo: subject.address });
      job.progress("taking a snapshot");
      const take = () => client.write("POST", subject.kind.url(address, "snapshots"), { name });
      await withDisk(client, address, `snapshot ${name}`, take);
      const { flavor } = client.server;
      const restore = [
        flavor === "incus" ? "incus" : "lxc",
        ...restoreCommand(subject.address, name, `${client.remote}:`, flavor),
        ...["--project", address.project ?? DEFAULT_PROJECT],
      ];
      this.snapshots.push({ path: constructPathOf(subject) ?? "", name, restore });
    });
  }
}

function subjectOf(draft: Draft): Draft | undefined {
  if (isMarkerOnly(draft)) return undefined;
  const subject = draft.kind.list ? draft : draft.scene.parentOf(draft);
  return subject?.before && subject.after && !isNew(subject) ? subject : undefined;
}
