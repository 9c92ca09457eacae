import { X509Certificate } from "node:crypto";
import { apiPath } from "../../client/index.js";
import { defineKind } from "../define.js";
import type { Kind } from "../kind.js";
import { listEverywhere } from "../listing.js";
import { listedReferences, sameItems } from "./name-sets.js";

/** It goes by its fingerprint, since the server lets any number of certificates have one name. */
export const certificate: Kind = defineKind({
  name: "certificate",
  noun: "trusted certificate",
  scope: "server",
  markerHost: "ledger",
  collection: () => ["certificates"],
  movable: ["name"],
  fields: ["name", "type", "restricted", "projects"],
  fixed: ["type"],
  storesAsGiven: true,
  impacts: [
    ["none", ["name"]],
    ["live", ["*"]],
  ],
  list: (listing) => listEverywhere(certificate, listing, "fingerprint"),
  references: listedReferences("project", "projects"),
  storedAs: (_id, wanted, actual) => sameItems(wanted, actual),

  review(draft) {
    const { scene, declared } = draft;
    if (draft.action === "rename") draft.notes.push("The former certificate is no longer trusted.");
    if (!declared?.wanted.get("description") || scene.world.server.extensions.has("certificate_description")) return;
    const message =
      "This server keeps no description of a certificate: it lacks the API extension certificate_description.";
    scene.refuse(draft, { field: "description", message });
  },

  post({ client }, body) {
    // LXD takes only base64 here, though it gives and otherwise takes PEM.
    const encoded = new X509Certificate(String(body.certificate)).raw.toString("base64");
    return client.write("POST", apiPath(["certificates"]), { ...body, certificate: encoded });
  },

  async relocate({ client, address, draft }) {
    const path = certificate.url(address);
    const { value, etag } = (await client.read<object>(path)) ?? {};
    await client.write("PUT", path, { ...value, certificate: draft.declared?.resource.spec.certificate }, { etag });
  },
});
