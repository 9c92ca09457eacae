import { BlockList, isIP } from "node:net";
import { configField, type Fields, textAt } from "../../model/fields.js";
import { type Draft, isNew, titleOf } from "../draft.js";
import { entriesIn } from "./entries.js";

/** The server takes a forward or a load balancer only if its targets are in the network's subnet. */
export function refuseStrayTargets(listener: Draft): void {
  const network = listener.scene.parentOf(listener);
  const subnet = textAt(network?.after, configField(`ipv${isIP(listener.address.name)}.address`));
  const stray = listener.declared && targetOutside(subnet, listener.after);
  if (!network || !stray) return;
  listener.scene.refuse(listener, {
    message: `The target ${stray} is outside ${subnet}, the subnet of the ${titleOf(network)}.`,
  });
}

/** It also checks a new subnet against the targets that it has, so neither can change first. */
export function refuseStrandedTargets(network: Draft, key: string): void {
  const { scene } = network;
  if (isNew(network)) return;
  const subnet = textAt(network.after, configField(key));
  for (const listener of scene.users(network).filter((user) => user.after && scene.parentOf(user) === network)) {
    const stranded = targetOutside(subnet, listener.before);
    if (!stranded) continue;
    scene.refuse(network, {
      field: key,
      message: `The server refuses ${subnet} while the ${titleOf(listener)} targets ${stranded}.`,
      mend: `Remove the ${listener.kind.noun()}, and add it again once the subnet has changed.`,
    });
  }
}

/** The first target of the subnet's family that is not in it. */
function targetOutside(subnet: string | undefined, fields: Fields | undefined): string | undefined {
  const [, gateway = "", length] = /^(.*)\/(\d+)$/.exec(subnet ?? "") ?? [];
  const version = isIP(gateway);
  if (!fields || version === 0 || Number(length) > (version === 4 ? 32 : 128)) return undefined;
  const family = version === 4 ? "ipv4" : "ipv6";
  const members = new BlockList();
  members.addSubnet(gateway, Number(length), family);
  const entries = [...fields.values()].flatMap(entriesIn);
  return [fields.get(configField("target_address")), ...entries.map((entry) => entry.target_address)]
    .filter((target) => typeof target === "string")
    .find((target) => isIP(target) === version && !members.check(target, family));
}
