import { worstOf } from "../../model/impact.js";
import { defineKind, type KindDefinition } from "../define.js";
import { type Draft, isWiped, titleOf } from "../draft.js";
import type { Kind, Listing } from "../kind.js";
import { listEverywhere, withMembers } from "../listing.js";
import { network } from "../network.js";
import { refuseWorseImpact } from "../recheck.js";
import { typeOfNetwork } from "./gateways.js";

export interface OnNetworkDefinition extends Omit<KindDefinition, "scope" | "collection"> {
  /** Its list, below the network's URL. */
  readonly segment: string;
  /** The types of network that can have one. */
  readonly networkTypes: readonly string[];
  /** The field of the body that it is known by. @default "name" */
  readonly nameField?: string;
}

/** A kind that lives in a network. */
export function defineOnNetwork({ segment, networkTypes, nameField, review, ...rest }: OnNetworkDefinition): Kind {
  const kind: Kind = defineKind({
    scope: "project",
    feature: network.feature,
    parentKind: network.name,
    collection: ({ parent = "" }) => ["networks", parent, segment],

    async list({ client, of }) {
      // Other networks answer with an error, not with an empty list.
      const capable: Listing["of"] = async (parentKind) =>
        (await of(parentKind)).filter(({ body }) => networkTypes.includes(String(body.type)));
      return withMembers(client, await listEverywhere(kind, { client, of: capable }, nameField));
    },

    review(draft) {
      if (draft.declared) refuseWrongNetwork(draft, networkTypes);
      review?.(draft);
      rateByNetwork(draft);
    },

    async recheck(job) {
      const { draft } = job;
      const parent = draft.scene.parentOf(draft);
      if (!parent || draft.action === "create") return;
      await refuseWorseImpact(job, parent, isWiped(draft) ? "interrupt" : worstOf(draft.edits.map(kind.rate)));
    },
    ...rest,
  });
  return kind;
}

/** The type that a network has, or that the server will give it. */
export function typeOf({ after, address }: Draft): string {
  return typeOfNetwork(address, after);
}

function refuseWrongNetwork(draft: Draft, types: readonly string[]): void {
  const parent = draft.scene.parentOf(draft);
  if (!parent?.after) return;
  const isManaged = parent.live?.body.managed !== false;
  if (isManaged && types.includes(typeOf(parent))) return;
  const actual = isManaged ? `of type ${typeOf(parent)}` : "not managed by the server";
  draft.scene.refuse(draft, {
    field: "network",
    message: `A ${draft.kind.noun()} needs a network of type ${types.join(" or ")}, but the ${titleOf(parent)} is ${actual}.`,
  });
}

/** Nothing refers to it, so what it reaches is whatever runs on its network. */
export function rateByNetwork(draft: Draft): void {
  const { scene, kind, action, edits } = draft;
  if (action === "create" || (action === undefined && edits.length === 0)) return;
  const parent = scene.parentOf(draft);
  if (!parent || scene.runningUsers(parent).length === 0) return;
  if (isWiped(draft)) draft.impact = "interrupt";
  for (const edit of edits) edit.impact = kind.rate(edit).impact;
}
