import { type Fields, textAt } from "../../model/fields.js";
import type { Draft } from "../draft.js";
import { type Device, expandOver } from "./expanded.js";

/** A NIC on a network that the server knows. */
export interface Attachment {
  readonly instance: Draft;
  readonly nic: string;
  readonly device: Device;
  readonly network: Draft;
  readonly vlan: string | undefined;
}

/** Those of an instance with these fields of its own, over its profiles as they are now or as the plan leaves them. */
export function attachmentsOf(instance: Draft, fields: Fields | undefined, when: "before" | "after"): Attachment[] {
  if (!fields) return [];
  const { scene, address } = instance;
  return [...expandOver(instance, fields, when).devices].flatMap(([nic, device]) => {
    const name = device.get("type") === "nic" ? textAt(device, "network") : undefined;
    const network = name === undefined ? undefined : scene.find({ kind: "network", project: address.project, name });
    return network ? { instance, nic, device, network, vlan: textAt(device, "vlan") } : [];
  });
}
