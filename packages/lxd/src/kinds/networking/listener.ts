import { apiPath, type Client, ServerError } from "../../client/index.js";
import type { Address } from "../../model/address.js";
import { type Body, sameValue } from "../../model/fields.js";
import type { Kind } from "../kind.js";
import { deleteConfirmed } from "../procedures.js";
import { inTurn } from "../turns.js";
import { normalises, withPlainEntries } from "./entries.js";
import { defineOnNetwork, type OnNetworkDefinition } from "./on-network.js";
import { refuseStrayTargets } from "./targets.js";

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
      return onNetwork(client, address, () => client.write("POST", list, { listen_address: address.name, ...body }));
    },

    // The servers ignore If-Match here. So the ETag is compared on this side, and only what differs is sent.
    write: (client, address, body, etag) =>
      onNetwork(client, address, async () => {
        const current = await kind.read(client, address);
        if (!current || (etag !== undefined && current.etag !== etag)) {
          throw new ServerError(412, `The ${kind.noun()} was changed by someone else.`);
        }
        await client.write("PATCH", kind.url(address), patchBetween(current.value, body, kind.fields));
      }),
    remove: (job) => onNetwork(job.client, job.address, () => deleteConfirmed(job)),
    ...definition,
  });
  return kind;
}

/** Each write has the server set all of a bridge's forwarding rules anew. Of two at once, one's may be lost unnoticed. */
function onNetwork(client: Client, { project, parent }: Address, work: () => Promise<void>): Promise<void> {
  return inTurn(client, `listeners of ${project}/${parent}`, work);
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
