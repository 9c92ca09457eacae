import { entriesAt } from "./entries.js";
import { defineListener } from "./listener.js";
import { requireExtension } from "./refusals.js";

export const forward = defineListener({
  name: "network-forward",
  noun: "forward",
  segment: "forwards",
  networkTypes: ["bridge", "ovn"],
  extensions: ["network_forward"],
  fields: ["ports"],

  review(draft) {
    if (entriesAt(draft.declared?.wanted, "ports").some(({ snat }) => snat)) {
      requireExtension(draft, "network_forward_snat", "ports", "A port with snat");
    }
  },
});
