import { isIP } from "node:net";
import { CATALOG } from "@lxdcdk/core/catalog";
import { ServerError } from "../../client/index.js";
import type { Address } from "../../model/address.js";
import type { Body } from "../../model/body.js";
import { configField, sameValue, textAt } from "../../model/fields.js";
import { refuseUnknownMember, refuseUnlessClustered } from "../../provider/cluster/members.js";
import { locked } from "../../provider/job.js";
import type { Kind } from "../../provider/kind.js";
import { type Proposals, type Rule, refuse, requireExtension } from "../../provider/proposal.js";
import { type DesiredResource, isNew, optionEdit, type Resource, titleOf } from "../../provider/resource.js";
import { deleteSteps, postToCollection, type RestKind } from "../../provider/rest.js";
import { entriesAt, normalizes, withPlainEntries } from "./entries.js";
import { typeOfNetwork } from "./network.js";
import { onNetworkKind } from "./on-network.js";
import { isOutside, targetsIn } from "./subnets.js";

// Forwards and load balancers. Their listen address is their name.

export const forward = listenerKind(CATALOG["network-forward"], ["bridge", "ovn"], [placeOnMember, requireSnat]);
export const loadBalancer = listenerKind(CATALOG["network-load-balancer"], ["ovn"], [requireHealthCheck]);

function listenerKind(facts: Kind["facts"], networkTypes: string[], rules: Rule<DesiredResource>[]): RestKind {
  const { fields = [] } = facts;
  const kind: RestKind = onNetworkKind(facts, networkTypes, {
    schema: { storedAs: normalizes(["description", "target_address", ...fields]), normalize: withPlainEntries },
    api: {
      post: (job, body) => job.client.locks.hold([lockOf(job.address)], () => postToCollection(job, body)),
      // The servers ignore If-Match here. So the ETag is compared on this side, and only what differs is sent.
      write: (client, address, body, etag) =>
        client.locks.hold([lockOf(address)], async () => {
          const current = await kind.api.read(client, address);
          if (!current || (etag !== undefined && current.etag !== etag)) {
            throw new ServerError(412, `The ${kind.noun()} was changed by someone else.`);
          }
          await client.write("PATCH", kind.api.url(address), patchBetween(current.value, body, fields));
        }),
    },
    review: { desired: rules, final: [refuseTargetsOutsideSubnet] },
    delete: ({ address }) => locked(lockOf(address), deleteSteps()),
  });
  return kind;
}

/** Each write has the server set all of a bridge's forwarding rules anew. Of two at once, one may be lost unnoticed. */
function lockOf({ project, parent }: Address): string {
  return `listeners of ${project}/${parent}`;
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

/** In a cluster, a bridge's forward is on one member. It holds no data, so it moves by being made again. */
function* placeOnMember(resource: DesiredResource): Proposals {
  const { graph, desired, address, edits } = resource;
  const { target } = desired.manifest;
  if (target === undefined || target === address.member) return;
  const parent = graph.parentOf(resource);
  if (parent?.after && typeOfNetwork(parent, parent.after) === "ovn") {
    const message = "A forward on an OVN network is on every member.";
    return yield refuse({ field: "target", message, mend: "Remove target." });
  }
  yield* refuseUnlessClustered(resource, "target");
  const refusals = refuseUnknownMember(resource, "target", target);
  if (refusals.length > 0 || (!isNew(resource) && desired.ignores("target"))) return yield* refusals;
  yield { action: "replace", address: { ...address, member: target } };
  yield { edits: [...edits, optionEdit("target", address.member, target)] };
}

function* requireSnat(resource: DesiredResource): Proposals {
  if (!entriesAt(resource.desired.fields, "ports").some(({ snat }) => snat)) return;
  yield* requireExtension(resource, "network_forward_snat", "ports", "A port with snat");
}

function* requireHealthCheck(resource: DesiredResource): Proposals {
  if (textAt(resource.desired.fields, configField("healthcheck")) === undefined) return;
  yield* requireExtension(resource, "network_load_balancer_health_check", "healthcheck", "A health check");
}

function* refuseTargetsOutsideSubnet(listener: Resource): Proposals {
  const parent = listener.graph.parentOf(listener);
  const subnet = textAt(parent?.after, configField(`ipv${isIP(listener.address.name)}.address`));
  const target = targetsIn(listener.after).find(({ address }) => isOutside(subnet, address))?.address;
  if (!parent || !listener.desired || !target) return;
  yield refuse({ message: `The target ${target} is outside ${subnet}, the subnet of the ${titleOf(parent)}.` });
}
