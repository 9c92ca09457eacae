import { configField } from "../../model/fields.js";
import { defineKind } from "../define.js";
import { titlesOf } from "../draft.js";
import { lastingUsers } from "./refusals.js";

const PATTERN = "ovn.transit.pattern";

export const integration = defineKind({
  name: "network-integration",
  noun: "network integration",
  scope: "server",
  extensions: ["network_integrations"],
  collection: () => ["network-integrations"],
  movable: ["name"],
  fields: ["type"],
  fixed: ["type"],
  storesAsGiven: true,
  impacts: [["none", ["*"]]],

  // The server works out a transit switch's name from these two each time, so it would lose the ones it has made.
  review(draft) {
    const changesPattern = draft.edits.some(({ id }) => id === configField(PATTERN));
    const peers = draft.action === "rename" || changesPattern ? lastingUsers(draft) : [];
    if (peers.length === 0) return;
    draft.scene.refuse(draft, {
      field: changesPattern ? PATTERN : "name",
      message: `This cannot change while it names the transit switch of ${titlesOf(peers)}.`,
      mend: "Declare a second integration, and move the peers to it.",
    });
  },
});
