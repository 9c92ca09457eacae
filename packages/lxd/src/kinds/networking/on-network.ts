import { worstOf } from "../../model/impact.js";
import type { Kind, Listing } from "../../provider/kind.js";
import { listEverywhere, withMembers } from "../../provider/listing.js";
import { type Proposals, refuse } from "../../provider/proposal.js";
import { refuseWorseImpact } from "../../provider/recheck.js";
import { isWiped, type Resource, runningUsersOf, titleOf } from "../../provider/resource.js";
import { editRater, type RestDefinition, type RestKind, restKind } from "../../provider/rest.js";
import { typeOfNetwork } from "./network.js";

const rate = editRater();

/**
 * A kind that lives in a network of one of these types. Its changes are rated by the instances that run on that
 * network.
 */
export function onNetworkKind(facts: Kind["facts"], types: readonly string[], definition: RestDefinition): RestKind {
  const { api, review, ...rest } = definition;
  const kind: RestKind = restKind(facts, {
    ...rest,
    impacts: null,
    api: {
      async list({ client, of }) {
        // Networks of other types answer with an error, not with an empty list.
        const capable: Listing["of"] = async (parentKind) =>
          (await of(parentKind)).filter(({ body }) => types.includes(body.type ?? ""));
        return withMembers(client, await listEverywhere(kind, { client, of: capable }));
      },
      ...api,
    },
    review: {
      ...review,
      desired: [(resource) => refuseWrongNetwork(resource, types), ...(review?.desired ?? []), rateByNetwork],
      removed: [...(review?.removed ?? []), rateByNetwork],
      async recheck(job) {
        const { resource } = job;
        const parent = resource.graph.parentOf(resource);
        if (!parent || resource.action === "create") return;
        await refuseWorseImpact(job, parent, isWiped(resource) ? "interrupt" : worstOf(resource.edits.map(rate)));
      },
    },
  });
  return kind;
}

function* refuseWrongNetwork(resource: Resource, types: readonly string[]): Proposals {
  const parent = resource.graph.parentOf(resource);
  if (!parent?.after) return;
  const isManaged = parent.live?.body.managed !== false;
  if (isManaged && types.includes(typeOfNetwork(parent, parent.after))) return;
  const actual = isManaged ? `of type ${typeOfNetwork(parent, parent.after)}` : "not managed by the server";
  yield refuse({
    field: "network",
    message: `A ${resource.kind.noun()} needs a network of type ${types.join(" or ")}, but the ${titleOf(parent)} is ${actual}.`,
  });
}

export function isNetworkInUse(resource: Resource): boolean {
  const parent = resource.graph.parentOf(resource);
  return parent !== undefined && runningUsersOf(parent).length > 0;
}

function* rateByNetwork(resource: Resource): Proposals {
  const { action, edits } = resource;
  if (action === "create" || (action === undefined && edits.length === 0) || !isNetworkInUse(resource)) return;
  if (isWiped(resource)) yield { impact: "interrupt" };
  yield { edits: edits.map((edit) => ({ ...edit, impact: rate(edit).impact })) };
}
