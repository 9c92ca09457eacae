import { isTrue } from "../synth/name-index.js";
import type { Aspect } from "../synth/protocol.js";
import { Annotations } from "./aspects.js";

/** Ready-made aspects. They see an instance's own config and that of the profiles that the app declares. */
export const Checks = {
  /** Refuses privileged containers, and profiles that would make them. */
  noPrivilegedContainers(): Aspect {
    return {
      check(construct, resource) {
        const value = resource?.mergedConfig["security.privileged"];
        // A deploy-time value may turn out to be true.
        if (resource?.spec.type === "virtual-machine" || !(isTrue(value) || typeof value === "object")) return;
        Annotations.of(construct).addError("Privileged containers are not allowed here.", {
          field: "security.privileged",
          mend: resource?.spec.config?.["security.privileged"]
            ? "Remove it."
            : "Remove it from the profile that sets it.",
        });
      },
    };
  },

  /** Refuses instances that lack one of these `limits.*` keys. */
  limitsRequired(limits: readonly string[] = ["cpu", "memory"]): Aspect {
    return {
      check(construct, resource) {
        if (resource?.kind !== "instance") return;
        for (const field of limits.map((limit) => `limits.${limit}`)) {
          if (resource.mergedConfig[field] !== undefined) continue;
          const mend = "Set it on the instance, or on a profile that the app declares.";
          Annotations.of(construct).addError("This limit is required here.", { field, mend });
        }
      },
    };
  },
};
