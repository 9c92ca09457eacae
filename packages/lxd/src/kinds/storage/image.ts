import { defineKind } from "../define.js";
import type { Kind } from "../kind.js";
import { listEverywhere } from "../listing.js";

export const image: Kind = defineKind({
  name: "image",
  noun: "image",
  scope: "project",
  feature: "features.images",
  collection: () => ["images"],
  markerHost: "ledger",
  fields: ["aliases"],
  list: (listing) => listEverywhere(image, listing, "fingerprint"),
  aliases: (fields) => ((fields.get("aliases") ?? []) as { name: string }[]).map(({ name }) => name),
  isIncidental: ({ body }) => body.cached === true,
});
