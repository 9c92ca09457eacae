import type { Reference } from "@lxdcdk/core/manifest";
import { textAt } from "../../model/fields.js";
import { type Draft, isWiped, titleOf } from "../draft.js";
import { network } from "../network.js";
import { createWithBaseline, deleteConfirmed } from "../procedures.js";
import { inTurn } from "../turns.js";
import { integration } from "./integration.js";
import { defineOnNetwork, rateByNetwork } from "./on-network.js";

const TARGET = ["type", "target_project", "target_network", "target_integration"];

export const peer = defineOnNetwork({
  name: "network-peer",
  noun: "peer",
  segment: "peers",
  networkTypes: ["ovn"],
  extensions: ["network_peer"],
  fields: TARGET,
  fixed: TARGET,
  storesAsGiven: true,

  references({ target_project: project, target_network: name, target_integration: through }): Reference[] {
    if (typeof through === "string") return [{ kind: integration.name, name: through, field: ["target_integration"] }];
    if (typeof name !== "string") return [];
    // The other side may be out of this client's sight, or come later.
    const place = typeof project === "string" ? { project } : {};
    return [{ kind: network.name, name, ...place, field: ["target_network"], optional: true }];
  },

  // The server pairs peers by the project that each network really lives in.
  complete({ scene, address }, { wanted }) {
    const name = textAt(wanted, "target_network");
    if (name === undefined) return wanted;
    const project = textAt(wanted, "target_project") ?? address.project;
    const home = scene.find({ kind: network.name, project, name })?.address.project ?? project;
    return home === undefined ? wanted : new Map(wanted).set("target_project", home);
  },

  review(draft) {
    const other = otherSideOf(draft);
    if (other && isWiped(other)) outlive(draft, other);
    else if (other && isWiped(draft)) outlive(other, draft);
  },

  // Either side of a peering rewires both routers, and the server does not keep two such requests apart.
  create: (job) => inTurn(job.client, "peers", () => createWithBaseline(job)),
  remove: (job) => inTurn(job.client, "peers", () => deleteConfirmed(job)),
});

function targetOf(draft: Draft): Draft | undefined {
  return draft.scene.links(draft, "before").find(({ reference }) => reference.field[0] === "target_network")?.target;
}

function otherSideOf(draft: Draft): Draft | undefined {
  const { scene, kind } = draft;
  const [here, there] = [scene.parentOf(draft), targetOf(draft)];
  if (!here || !there) return undefined;
  return scene
    .users(there)
    .find((user) => user.kind === kind && scene.parentOf(user) === there && targetOf(user) === here);
}

/** A peer forgets its target when the other side is deleted, and only a new one can pair again. */
function outlive(survivor: Draft, other: Draft): void {
  if (isWiped(survivor)) return;
  if (survivor.declared && survivor.selected) {
    survivor.action = "replace";
    const note = `It cannot outlive the ${titleOf(other)}, its other side.`;
    if (!survivor.notes.includes(note)) survivor.notes.push(note);
    rateByNetwork(survivor);
    return;
  }
  other.scene.notice(other, {
    message: `This breaks the ${titleOf(survivor)} on network "${survivor.address.parent}", its other side.`,
    mend: "To pair the networks later, that one must be made again.",
  });
}
