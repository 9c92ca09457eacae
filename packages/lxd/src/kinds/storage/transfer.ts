import { apiPath } from "../../client/index.js";
import { DEFAULT_PROJECT } from "../../model/address.js";
import type { Body } from "../../model/body.js";
import { formatMarker, MARKER_KEY } from "../../model/marker.js";
import { importAddressOf, importArchive } from "../../provider/archives.js";
import { type Job, type Step, type Steps, withProgress } from "../../provider/job.js";
import { changedSincePlan } from "../../provider/recheck.js";
import type { DesiredResource } from "../../provider/resource.js";
import { settle } from "../../provider/settle.js";
import { spareAddressOf } from "../../provider/trial.js";
import { isoOf } from "./iso.js";

// Taking a volume's data to its planned address: from its present one, or from an archive.

export async function moveVolume(job: Job): Promise<void> {
  const { client, api, address: from, resource } = job;
  const { name, pool, project, member } = resource.address;
  if (from.member !== undefined && member !== undefined && from.member !== member) return moveToMember(job);
  const request = { name, pool, ...(project !== from.project && { project }) };
  await client.write("POST", api.url(from), request, withProgress(job));
}

/**
 * The server's own move between members drops the config, and with it the marker. So this makes a copy under a spare
 * name, which the next plan deletes for as long as the original exists, and takes for the volume once that has gone.
 */
async function moveToMember(job: Job): Promise<void> {
  const { client, api, address: from, resource } = job;
  const live = await job.read();
  if (!live?.marker) throw changedSincePlan(resource, "has been deleted");
  const at = spareAddressOf(resource.address);
  const marker = {
    ...live.marker,
    at,
    lifecycle: undefined,
    unfinished: { create: true, movingTo: resource.address },
  } as const;
  const request: Body = {
    name: at.name,
    type: "custom",
    content_type: live.body.content_type,
    description: live.body.description,
    config: { ...withoutUuid(live.body), [MARKER_KEY]: formatMarker(marker) },
    source: {
      type: "copy",
      name: from.name,
      pool: from.pool,
      project: sourceProject(from.project, at.project),
      location: from.member,
    },
  };
  job.progress(`copying to ${at.member}`);
  await client.write(
    "POST",
    apiPath(api.collection(at), { project: at.project, target: at.member }),
    request,
    withProgress(job),
  );
  await client.write("DELETE", api.url(from));
  await client.write("POST", api.url(at), { name: resource.address.name });
}

/**
 * The `project` in the source of a copy. Between members, Incus 6.0 refuses to be told the project, and otherwise looks in
 * the default one. So it is left out only where that is right.
 */
export function sourceProject(from = DEFAULT_PROJECT, to = DEFAULT_PROJECT): string | undefined {
  return from === DEFAULT_PROJECT && to === DEFAULT_PROJECT ? undefined : from;
}

function withoutUuid({ config }: Body): Body["config"] {
  return Object.fromEntries(Object.entries(config ?? {}).filter(([key]) => key !== "volatile.uuid"));
}

/** The steps that make a volume from an archive or an ISO image. `makeRoom` runs once the server has accepted that. */
export function importVolume(resource: DesiredResource, makeRoom: Steps = []): Steps {
  const { restoration, desired, graph } = resource;
  const at = importAddressOf(resource, restoration?.archive ?? desired.manifest);
  const upload: Step = (job) =>
    restoration?.archive
      ? importArchive(job, restoration.archive.file, at)
      : importArchive(job, graph.state.asset(isoOf(desired) ?? ""), at, { headers: { type: "iso" } });
  const rename: Step = async (job) => {
    await job.client.write("POST", job.api.url(at), { name: resource.address.name });
    job.useNewAddress();
    await job.modify(({ marker, address }) => ({
      marker: marker && { ...marker, at: address, unfinished: undefined },
    }));
  };
  return [
    upload,
    ...makeRoom,
    (job) => settle(job, resource, at, { unfinished: { movingTo: resource.address } }),
    rename,
  ];
}
