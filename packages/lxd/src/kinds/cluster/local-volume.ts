import type { Draft } from "../draft.js";
import { isOnLocalPool, layoutOf, locationOf } from "./layout.js";
import { checkMember, membersOf, refuseUnlessClustered } from "./members.js";

/** Gives a volume on a local pool its member. `original` is the volume that a new one is a copy of. */
export function placeVolume(draft: Draft, original: Draft | undefined): void {
  const { scene, declared } = draft;
  const target = declared?.resource.target;
  if (target !== undefined) refuseUnlessClustered(draft, "target");
  if (!membersOf(scene)) return;
  if (!isOnLocalPool(draft)) {
    if (target === undefined) return;
    const message = `Pool "${draft.address.pool}" is shared by all members, so its volumes are on none of them.`;
    scene.refuse(draft, { field: "target", message, mend: "Remove target." });
    return;
  }

  const location = locationOf(draft);
  const source = original && (locationOf(original) ?? original.address.member);
  if (target !== undefined) checkMember(draft, "target", target);
  const member = location ?? target ?? (declared && layoutOf(scene).placeVolume(draft, source));
  if (member === undefined) return;
  draft.address = { ...draft.address, member };
  draft.marker &&= { ...draft.marker, at: draft.address };

  if (location === undefined) {
    draft.edits.push({ id: "target", after: member, cause: "code", impact: "none", virtual: true });
    if (source === undefined || source === member) return;
    if (scene.world.server.extensions.has("cluster_internal_custom_volume_copy")) return;
    scene.refuse(draft, {
      field: "copyOf",
      message: `This server cannot copy a volume from the member "${source}" to "${member}": it lacks the extension cluster_internal_custom_volume_copy.`,
    });
  } else if (target !== undefined && target !== location && !declared?.ignores("target")) {
    scene.refuse(draft, {
      field: "target",
      message: `The volume's data is on the member "${location}", and lxdcdk does not move data between members.`,
      mend: `Keep target: "${location}", or move it with the server's client and deploy with --adopt.`,
    });
  }
}
