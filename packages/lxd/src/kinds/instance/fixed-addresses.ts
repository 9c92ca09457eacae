import ipaddr from "ipaddr.js";
import { keyOf } from "../../model/address.js";
import { groupBy, oncePer } from "../../model/collections.js";
import { textAt } from "../../model/fields.js";
import { layoutOf, locationOf } from "../cluster/layout.js";
import { type Draft, type Scene, titleOf } from "../draft.js";
import { typeOfNetwork } from "../networking/gateways.js";
import { attachmentsOf } from "./attachments.js";

// The server takes no two NICs with one fixed address on a network, even where an instance is stopped.

interface Claim {
  readonly id: string;
  readonly instance: Draft;
  readonly field: string;
  readonly title: string;
}

const claimsAt = (when: "before" | "after") =>
  oncePer((scene: Scene) =>
    groupBy(
      scene.all("instance").flatMap((instance) => claimsOf(instance, when)),
      ({ id }) => id,
    ),
  );
const [heldNow, heldAfterwards] = [claimsAt("before"), claimsAt("after")];

/** Refuses an address that another instance keeps, and waits for one that another gives up. */
export function verifyFixedAddresses(instance: Draft): void {
  const { scene } = instance;
  for (const { id, field, title } of claimsOf(instance, "after")) {
    const holders = heldNow(scene).get(id) ?? [];
    if (holders.some((claim) => claim.instance === instance)) continue;
    const claimants = heldAfterwards(scene).get(id) ?? [];
    const rival = claimants.find((claim) => claim.instance !== instance)?.instance;
    if (rival) {
      scene.refuse(instance, { field, message: `The ${titleOf(rival)} has ${title} too.`, mend: "Choose another." });
      continue;
    }
    for (const { instance: giver } of holders) {
      const message = `It takes ${title} from the ${titleOf(giver)}, but each would have to change before the other.`;
      const mend = "Move that one to a free address in a deploy of its own first.";
      instance.handovers.push({ giver, impasse: { field, message, mend } });
    }
  }
}

function claimsOf(instance: Draft, when: "before" | "after"): Claim[] {
  return attachmentsOf(instance, instance[when], when).flatMap(({ nic, device, network, vlan }) =>
    ["ipv4.address", "ipv6.address"].flatMap((key) => {
      const written = textAt(device, key) ?? "";
      const range = written === "" ? undefined : rangeOf(instance, network, when);
      if (range === undefined || !ipaddr.isValid(written)) return [];
      const address = ipaddr.parse(written).toString();
      const id = JSON.stringify([keyOf(network.address), range, vlan, address]);
      const title = `the address ${address} on the ${titleOf(network)}`;
      return { id, instance, field: `devices.${nic}.${key}`, title };
    }),
  );
}

/** Each member of a cluster has a bridge of its own. Absent: the server has yet to choose the member. */
function rangeOf(instance: Draft, network: Draft, when: "before" | "after"): string | undefined {
  const { scene, declared } = instance;
  if (!scene.world.server.clustered || typeOfNetwork(network.address, network[when]) !== "bridge") return "all";
  const planned = when === "after" ? layoutOf(scene).chosen.get(instance) : undefined;
  const target = declared?.resource.target;
  return planned ?? locationOf(instance) ?? (target?.startsWith("@") ? undefined : target);
}
