import { defineKind } from "../define.js";
import { network } from "../network.js";
import { refuseRenameInUse, requireExtension } from "./refusals.js";

export const addressSet = defineKind({
  name: "network-address-set",
  noun: "address set",
  scope: "project",
  feature: network.feature,
  extensions: ["network_address_set"],
  allProjectsExtension: "network_address_set",
  collection: () => ["network-address-sets"],
  movable: ["name"],
  fields: ["addresses"],
  storesAsGiven: true,

  review(draft) {
    refuseRenameInUse(draft);
    const addresses = [draft.declared?.wanted.get("addresses")].flat();
    if (addresses.some((address) => typeof address === "string" && address.includes("-"))) {
      requireExtension(draft, "network_address_set_ip_ranges", "addresses", "A range in an address set");
    }
  },
});
