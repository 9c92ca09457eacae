import { checkMember, refuseUnlessClustered } from "../cluster/members.js";
import { type Draft, isNew } from "../draft.js";
import { entriesAt } from "./entries.js";
import { defineListener } from "./listener.js";
import { typeOf } from "./on-network.js";
import { requireExtension } from "./refusals.js";

export const forward = defineListener({
  name: "network-forward",
  noun: "forward",
  segment: "forwards",
  networkTypes: ["bridge", "ovn"],
  extensions: ["network_forward"],
  fields: ["ports"],

  review(draft) {
    placeOnMember(draft);
    if (entriesAt(draft.declared?.wanted, "ports").some(({ snat }) => snat)) {
      requireExtension(draft, "network_forward_snat", "ports", "A port with snat");
    }
  },
});

/** In a cluster, a bridge's forward is on one member. It holds no data, so it moves by being made again. */
function placeOnMember(draft: Draft): void {
  const { scene, declared, address } = draft;
  const target = declared?.resource.target;
  if (target === undefined || target === address.member) return;
  const network = scene.parentOf(draft);
  if (network?.after && typeOf(network) === "ovn") {
    const message = "A forward on an OVN network is on every member.";
    scene.refuse(draft, { field: "target", message, mend: "Remove target." });
    return;
  }
  refuseUnlessClustered(draft, "target");
  if (!checkMember(draft, "target", target) || (!isNew(draft) && declared?.ignores("target"))) return;
  if (!isNew(draft)) draft.action = "replace";
  draft.address = { ...address, member: target };
  draft.marker &&= { ...draft.marker, at: draft.address };
  draft.edits.push({
    id: "target",
    before: address.member,
    after: target,
    cause: "code",
    impact: "none",
    virtual: true,
  });
}
