import type { Reference } from "@lxdcdk/core/manifest";
import { network } from "../network.js";
import { integration } from "./integration.js";
import { defineOnNetwork } from "./on-network.js";

const TARGET = ["type", "target_project", "target_network", "target_integration"];

export const peer = defineOnNetwork({
  name: "network-peer",
  noun: "peer",
  segment: "peers",
  networkTypes: ["ovn"],
  extensions: ["network_peer"],
  fields: TARGET,
  fixed: TARGET,

  references({ target_project: project, target_network: name, target_integration: through }): Reference[] {
    if (typeof through === "string") return [{ kind: integration.name, name: through, field: ["target_integration"] }];
    if (typeof name !== "string") return [];
    // The other side may be out of this client's sight, or come later.
    const place = typeof project === "string" ? { project } : {};
    return [{ kind: network.name, name, ...place, field: ["target_network"], optional: true }];
  },
});
