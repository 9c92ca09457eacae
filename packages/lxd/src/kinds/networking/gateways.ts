import { DEFAULT_PROJECT } from "../../model/address.js";
import { groupBy, oncePer } from "../../model/collections.js";
import { configField, type Fields, textAt } from "../../model/fields.js";
import { type Draft, type Scene, titleOf } from "../draft.js";

/** The addresses at which a bridge's DNS server listens, by key. */
function gatewaysOf({ address }: Draft, fields: Fields | undefined): { key: string; gateway: string }[] {
  if (!isBridgeWithDns(address, fields)) return [];
  return ["ipv4.address", "ipv6.address"].flatMap((key) => {
    const [gateway, prefix] = textAt(fields, configField(key))?.split("/") ?? [];
    return gateway && prefix ? { key, gateway } : [];
  });
}

export function typeOfNetwork({ project }: Draft["address"], fields: Fields | undefined): string {
  return textAt(fields, "type") ?? (project === DEFAULT_PROJECT ? "bridge" : "ovn");
}

export function isBridgeWithDns(address: Draft["address"], fields: Fields | undefined): boolean {
  return typeOfNetwork(address, fields) === "bridge" && textAt(fields, configField("dns.mode")) !== "none";
}

/** It goes before anything is made, since nothing has to let go of it first. */
function goesFirst(draft: Draft): boolean {
  return draft.action === "delete" && draft.scene.users(draft).every(({ after }) => !after);
}

const byGateway = oncePer((scene: Scene) => {
  const claims = scene.all("network").flatMap((network) => {
    const versions = goesFirst(network) ? [] : [network.before, network.after];
    return versions.flatMap((fields) => gatewaysOf(network, fields).map(({ gateway }) => ({ gateway, network })));
  });
  return groupBy(claims, ({ gateway }) => gateway);
});

/** The server cannot bring up a bridge at an address that another one has. */
export function refuseTakenGateways(draft: Draft): void {
  for (const { key, gateway } of gatewaysOf(draft, draft.after)) {
    if (!draft.edits.some(({ id }) => id === configField(key))) continue;
    const claims = byGateway(draft.scene).get(gateway);
    const rival = claims?.find(({ network }) => network !== draft)?.network;
    if (!rival) continue;
    draft.scene.refuse(draft, {
      field: key,
      message: `The ${titleOf(rival)} has the address ${gateway} too.`,
      mend: "Choose another subnet, or free this one in a deploy of its own first.",
    });
  }
}
