import { BlockList, isIP } from "node:net";
import { apiPath, ServerError } from "../../client/index.js";
import { type Body, configField, type Fields, sameValue, textAt } from "../../model/fields.js";
import { type Draft, isNew, titleOf } from "../draft.js";
import type { Kind } from "../kind.js";
import { entriesAt, normalises, withPlainEntries } from "./entries.js";
import { defineOnNetwork, type OnNetworkDefinition } from "./on-network.js";

type ListenerDefinition = OnNetworkDefinition & Pick<Kind, "fields">;

/** What forwards and load balancers have in common. Their listen address is their name. */
export function defineListener(definition: ListenerDefinition): Kind {
  const kind: Kind = defineOnNetwork({
    nameField: "listen_address",
    storesAsGiven: true,
    storedAs: normalises(["description", "target_address", ...definition.fields]),
    settle: withPlainEntries,
    verify: refuseStrayTargets,

    post({ client, draft: { address } }, body) {
      const list = apiPath(kind.collection(address), { project: address.project, target: address.member });
      return client.write("POST", list, { listen_address: address.name, ...body });
    },

    // The servers ignore If-Match here. So the ETag is compared on this side, and only what differs is sent.
    async write(client, address, body, etag) {
      const current = await kind.read(client, address);
      if (!current || (etag !== undefined && current.etag !== etag)) {
        throw new ServerError(412, `The ${kind.noun()} was changed by someone else.`);
      }
      await client.write("PATCH", kind.url(address), patchBetween(current.value, body, kind.fields));
    },
    ...definition,
  });
  return kind;
}

/** A `PATCH` merges config, keeps the lists that it leaves out, and erases a description that it leaves out. */
function patchBetween(current: Body, wanted: Body, lists: readonly string[]): Body {
  const keys = Object.keys({ ...current.config, ...wanted.config });
  const changedKeys = keys.filter((key) => !sameValue(current.config?.[key], wanted.config?.[key]));
  const changedLists = lists.filter((list) => !sameValue(current[list], wanted[list]));
  return {
    description: wanted.description ?? "",
    config: Object.fromEntries(changedKeys.map((key) => [key, wanted.config?.[key] ?? ""])),
    ...Object.fromEntries(changedLists.map((list) => [list, wanted[list] ?? []])),
  };
}

function refuseStrayTargets(draft: Draft): void {
  const { scene } = draft;
  const network = scene.parentOf(draft);
  if (!network?.after || !draft.after) return;
  const key = `ipv${isIP(draft.address.name)}.address`;
  const subnet = textAt(network.after, configField(key)) ?? "";

  // The server checks a new subnet against the targets that it has, and a new target against the subnet that it has.
  const isRenumbered = !isNew(network) && network.edits.some(({ id }) => id === configField(key));
  const stranded = isRenumbered ? targetOutside(subnet, draft.before, draft) : undefined;
  if (stranded) {
    scene.refuse(network, {
      field: key,
      message: `The server refuses ${subnet} while the ${titleOf(draft)} targets ${stranded}.`,
      mend: `Remove the ${draft.kind.noun()} first, and add it again once the subnet has changed.`,
    });
    return;
  }
  const stray = draft.declared && draft.action ? targetOutside(subnet, draft.after, draft) : undefined;
  if (stray)
    scene.refuse(draft, {
      message: `The target ${stray} is outside ${subnet}, the subnet of the ${titleOf(network)}.`,
    });
}

function targetOutside(subnet: string, fields: Fields | undefined, { kind }: Draft): string | undefined {
  const [gateway = "", length] = subnet.split("/");
  if (!isIP(gateway) || !/^\d+$/.test(length ?? "") || Number(length) > (isIP(gateway) === 4 ? 32 : 128))
    return undefined;
  const family = isIP(gateway) === 4 ? "ipv4" : "ipv6";
  const members = new BlockList();
  members.addSubnet(gateway, Number(length), family);
  const entries = kind.fields.flatMap((list) => entriesAt(fields, list));
  return [fields?.get(configField("target_address")), ...entries.map((entry) => entry.target_address)].find(
    (target): target is string => typeof target === "string" && isIP(target) > 0 && !members.check(target, family),
  );
}
