import { configField, textAt } from "../../model/fields.js";
import { defineListener } from "./listener.js";
import { requireExtension } from "./refusals.js";

export const loadBalancer = defineListener({
  name: "network-load-balancer",
  noun: "load balancer",
  segment: "load-balancers",
  networkTypes: ["ovn"],
  extensions: ["network_load_balancer"],
  fields: ["backends", "ports"],

  review(draft) {
    if (textAt(draft.declared?.wanted, configField("healthcheck")) !== undefined) {
      requireExtension(draft, "network_load_balancer_health_check", "healthcheck", "A health check");
    }
  },
});
