import { apiPath, ServerError } from "../../client/index.js";
import { type Body, sameValue } from "../../model/fields.js";
import type { Kind } from "../kind.js";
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
