import { apiPath } from "../../client/index.js";
import type { Live } from "../../model/live.js";
import { layoutOf, localVolumesOf, locationOf, membersIn, staysPut } from "../cluster/layout.js";
import { checkMember, membersOf, refuseUnlessClustered, refuseWhileDown } from "../cluster/members.js";
import { type Draft, titleOf } from "../draft.js";
import type { Job } from "../job.js";
import { usesCloudInit } from "./effects.js";
import { expandOver } from "./expanded.js";
import { isUp, willRun } from "./status.js";

/** Of an instance on a member that is down, a cluster lists the name and no more. */
export function settleReachability(live: Live): Live {
  const { status, config, location } = live.body;
  if (status !== "Error" || config) return live;
  const isClustered = location && location !== "none";
  return {
    ...live,
    unreadable: isClustered ? `the cluster member "${location}" is down` : "the server fails to load it",
  };
}

/** Decides which member an instance is to be on, where that is not left to the server. */
export function reviewPlacement(draft: Draft): void {
  const { scene } = draft;
  const target = draft.declared?.resource.target;
  if (target !== undefined) refuseUnlessClustered(draft, "target");
  if (!membersOf(scene) || !checkTarget(draft, target)) return;

  const layout = layoutOf(scene);
  const location = locationOf(draft);
  const moves = location !== undefined && !staysPut(draft);
  const volumes = [...localVolumesOf(draft, "after"), ...(moves ? localVolumesOf(draft, "before") : [])];
  if (volumes.length === 0 && !moves) return;

  const open = layout.openTo(draft);
  const member = layout.pick(layout.having(open, volumes));
  if (member === undefined) {
    if (draft.action || draft.edits.length > 0 || moves) refuseSeparation(draft, open, volumes);
    return;
  }
  layout.chosen.set(draft, member);
  if (member === location) return;
  refuseWhileDown(draft, member);
  const impact = draft.live && moves && isUp(draft.live) && willRun(draft) ? "restart" : "none";
  draft.edits.push({ id: "target", before: location, after: member, cause: "code", impact, virtual: true });
  if (!moves || draft.action === "replace") return;
  if (draft.action === undefined || draft.action === "update") draft.action = "move";
  if (usesCloudInit(expandOver(draft, draft.after, "after"))) {
    draft.notes.push("On another member, cloud-init may run its first-boot steps again.");
  }
}

function checkTarget(draft: Draft, target: string | undefined): boolean {
  if (target === undefined) return true;
  if (!target.startsWith("@")) {
    if (locationOf(draft) === undefined) refuseWhileDown(draft, target);
    return checkMember(draft, "target", target);
  }
  const members = membersIn(draft.scene, target);
  if (members?.length) return true;
  const group = `"${target.slice(1)}"`;
  const message = members ? `The cluster group ${group} has no members.` : `The cluster has no group ${group}.`;
  draft.scene.refuse(draft, { field: "target", message });
  return false;
}

function refuseSeparation(draft: Draft, open: readonly string[], volumes: readonly Draft[]): void {
  const layout = layoutOf(draft.scene);
  const either = (members: readonly string[]): string => members.map((member) => `"${member}"`).join(" or ");
  const places = [...new Set(volumes)].map((volume) => `${titleOf(volume)} is on ${either(layout.holders(volume))}`);
  draft.scene.refuse(draft, {
    field: "target",
    message: `It is to run on ${either(open)}, but ${places.join(", and ")}. A volume on a local pool can be mounted only on its own member.`,
    mend: "Keep them on one member, use a pool that all members share, or first detach the volume in a deploy of its own.",
  });
}

/** The member or group on which to create it. Absent: the server chooses. */
export function targetOf(draft: Draft): string | undefined {
  if (!draft.scene.world.server.clustered) return undefined;
  return layoutOf(draft.scene).chosen.get(draft) ?? draft.declared?.resource.target;
}

/** Takes a stopped instance to its planned member, if that is another. */
export async function moveIfPlanned(job: Job): Promise<void> {
  if (!job.draft.edits.some(({ id }) => id === "target")) return;
  const { project, name } = job.address;
  const target = targetOf(job.draft);
  // The server finishes a move whose deploy was killed.
  const isThere = (await job.read())?.body.location === target;
  job.arrived();
  if (isThere) return;
  job.progress(`moving to ${target}`);
  await job.client.write(
    "POST",
    apiPath(["instances", name], { project, target }),
    { name, migration: true },
    { onProgress: ({ message, percent }) => job.progress(message, percent) },
  );
}
