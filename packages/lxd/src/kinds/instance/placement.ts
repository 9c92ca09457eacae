import { apiPath } from "../../client/index.js";
import { configField, isOn } from "../../model/fields.js";
import {
  membersOf,
  refuseUnknownMember,
  refuseUnlessClustered,
  refuseWhileDown,
} from "../../provider/cluster/members.js";
import { type Job, withProgress } from "../../provider/job.js";
import { type Diagnostic, type Proposal, type Proposals, refuse } from "../../provider/proposal.js";
import { type DesiredResource, optionEdit, type Resource, titleOf } from "../../provider/resource.js";
import { rerunsCloudInit } from "./impacts.js";
import { isExclusive, layoutOf, localVolumesOf, locationOf, membersIn, staysPut, volumesOf } from "./layout.js";
import { expandOver, isUp, willRun } from "./state.js";

const TARGETING = "restricted.cluster.target";

/** Picks the cluster member that an instance is to be on, where that is not left to the server. */
export function* placeInstance(resource: DesiredResource): Proposals {
  const { graph, live, action, edits } = resource;
  const { target } = resource.desired.manifest;
  if (target !== undefined) yield* refuseUnlessClustered(resource, "target");
  if (!membersOf(graph)) return;
  const location = locationOf(resource);
  if (target !== undefined && location === undefined) yield* refuseWhileDown(resource, target);
  const refusals = target === undefined ? [] : refuseUnknownTarget(resource, target);
  if (refusals.length > 0) return yield* refusals;

  const layout = layoutOf(graph);
  const moves = location !== undefined && !staysPut(resource);
  const volumes = [...localVolumesOf(resource, "after"), ...(moves ? localVolumesOf(resource, "before") : [])];
  const sharers = volumesOf(resource, "after")
    .filter(isExclusive)
    .flatMap((volume) => layout.sharers(volume, resource).map((sharer) => ({ ...sharer, volume })));
  const open = layout.openTo(resource);
  if (open.length === 0) return yield refuse(noMemberRefusal(target));
  if (volumes.length === 0 && sharers.length === 0 && !moves) return;
  const withVolumes = layout.having(open, volumes);
  const member = layout.pick(withVolumes.filter((each) => sharers.every(({ member }) => (member ?? each) === each)));
  if (member === undefined) {
    const apart = withVolumes.length > 0 && sharers.find(({ member }) => member && member !== withVolumes[0]);
    const refusal = apart ? sharingRefusal(apart) : separationRefusal(resource, open, volumes);
    if (action || edits.length > 0 || moves) yield refuse(refusal);
    return;
  }
  if (member !== location) yield* refuseBlockedTarget(resource);
  yield { member };
  if (member === location) return;
  yield* refuseWhileDown(resource, member);
  const impact = live && moves && isUp(live) && willRun(resource) ? "restart" : "none";
  yield { edits: [...edits, optionEdit("target", location, member, impact)] };
  if (!moves || action === "replace") return;
  // A rename or an adoption includes the move.
  if (action === undefined) yield { action: "move" };
  if (rerunsCloudInit(resource, expandOver(resource, resource.after, "after"))) {
    yield { note: "On another member, cloud-init may run its first-boot steps again." };
  }
}

function refuseUnknownTarget(resource: Resource, target: string): Proposal[] {
  if (!target.startsWith("@")) return refuseUnknownMember(resource, "target", target);
  const members = membersIn(resource.graph, target);
  const group = `"${target.slice(1)}"`;
  const message = members ? `The cluster group ${group} has no members.` : `The cluster has no group ${group}.`;
  return members?.length ? [] : [refuse({ field: "target", message })];
}

function noMemberRefusal(target: string | undefined): Diagnostic {
  const subject =
    target === undefined ? "No cluster member" : target.startsWith("@") ? `No member of ${target}` : undefined;
  return {
    field: "target",
    message: subject ? `${subject} may take it.` : `The cluster member "${target}" may not take it.`,
    mend: `Check its architecture, the project's restricted.cluster.groups${subject ? ", and each member's scheduler.instance" : ""}.`,
  };
}

/** Only a client with full access may name a member in a restricted project, unless that project allows it. */
function* refuseBlockedTarget({ graph, address: { project = "" } }: Resource): Proposals {
  const settings = graph.find({ kind: "project", name: project })?.after;
  const isBlocked = isOn(settings?.get(configField("restricted"))) && settings?.get(configField(TARGETING)) !== "allow";
  if (!isBlocked || !graph.server.isRestricted) return;
  const message = `It has to be on a certain member, and project "${project}" does not let this client choose one.`;
  yield refuse({ field: "target", message, mend: `Have ${TARGETING} set to "allow" there.` });
}

function sharingRefusal({ volume, other, member }: { volume: Resource; other: Resource; member?: string }): Diagnostic {
  return {
    field: "target",
    message: `The ${titleOf(other)} has the ${titleOf(volume)} on "${member}", and pool "${volume.address.pool}" attaches a volume on only one member at a time.`,
    mend: "Keep both instances on one member, or put the volume on a cephfs pool.",
  };
}

function separationRefusal(resource: Resource, open: readonly string[], volumes: readonly Resource[]): Diagnostic {
  const layout = layoutOf(resource.graph);
  const either = (members: readonly string[]): string => members.map((member) => `"${member}"`).join(" or ");
  const places = [...new Set(volumes)].map((volume) => `${titleOf(volume)} is on ${either(layout.holders(volume))}`);
  return {
    field: "target",
    message: `It is to run on ${either(open)}, but ${places.join(", and ")}. A volume on a local pool can be mounted only on its own member.`,
    mend: "Keep them on one member, use a cephfs pool, or first detach the volume in a deploy of its own.",
  };
}

/** The member or group on which to create an instance. Absent: the server chooses. */
export function targetOf({ graph, member, desired }: Resource): string | undefined {
  return graph.server.clustered ? (member ?? desired?.manifest.target) : undefined;
}

/** Takes a stopped instance to its planned member. */
export async function moveToMember(job: Job): Promise<void> {
  const { project, name } = job.address;
  const target = targetOf(job.resource);
  // The server finishes a move whose deploy was killed.
  const isThere = (await job.read())?.body.location === target;
  job.useNewAddress();
  if (isThere) return;
  job.progress(`moving to ${target}`);
  await job.client.write(
    "POST",
    apiPath(["instances", name], { project, target }),
    { name, migration: true },
    withProgress(job),
  );
}
