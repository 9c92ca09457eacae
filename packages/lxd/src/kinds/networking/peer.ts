import { CATALOG } from "@lxdcdk/core/catalog";
import type { Reference } from "@lxdcdk/core/manifest";
import { type Body, isBody } from "../../model/body.js";
import { configField, textAt } from "../../model/fields.js";
import { MARKER_KEY } from "../../model/marker.js";
import { type Job, locked } from "../../provider/job.js";
import { awaitDeletes, notice, type Proposals, refuse } from "../../provider/proposal.js";
import { isWiped, type Resource, titleOf, titlesOf } from "../../provider/resource.js";
import { claimWholeKind, createSteps, deleteSteps, postToCollection, restKind } from "../../provider/rest.js";
import { lastingUsers } from "./network.js";
import { isNetworkInUse, onNetworkKind } from "./on-network.js";

export const peer = onNetworkKind(CATALOG["network-peer"], ["ovn"], {
  fixed: CATALOG["network-peer"].fields,
  api: { post: postPeer },
  references: {
    of({ target_project: project, target_network: name, target_integration: through }): Reference[] {
      if (typeof through === "string")
        return [{ kind: "network-integration", name: through, field: ["target_integration"] }];
      if (typeof name !== "string") return [];
      // The other side may be hidden from this client, or come later.
      const place = typeof project === "string" ? { project } : {};
      return [{ kind: "network", name, ...place, field: ["target_network"], optional: true }];
    },
  },
  review: {
    // The server pairs peers by the project that each network really lives in.
    *prepare({ graph, address, desired: { fields } }) {
      const name = textAt(fields, "target_network");
      if (name === undefined) return;
      const project = textAt(fields, "target_project") ?? address.project;
      const home = graph.find({ kind: "network", project, name })?.address.project ?? project;
      if (home !== undefined) yield { desired: { fields: new Map(fields).set("target_project", home) } };
    },
    desired: [followOtherSide],
    removed: [followOtherSide],
    claims: claimWholeKind,
  },
  // Either side of a peering rewires both routers, and the server does not keep two such requests apart.
  create: (resource) => locked("peers", createSteps(resource)),
  delete: () => locked("peers", deleteSteps()),
});

/** Incus 7 drops a new peer's config, and with it the marker. */
async function postPeer(job: Job, body: Body): Promise<void> {
  await postToCollection(job, body);
  const url = job.api.url(job.address);
  const stored = await job.client.get<Body>(url, isBody);
  if (!stored.config?.[MARKER_KEY]) await job.client.write("PUT", url, { ...stored, config: body.config });
}

function targetOf(resource: Resource): Resource | undefined {
  return resource.graph.links(resource, "before").find(({ reference }) => reference.field[0] === "target_network")
    ?.target;
}

function otherSideOf(resource: Resource): Resource | undefined {
  const { graph, kind } = resource;
  const [here, there] = [graph.parentOf(resource), targetOf(resource)];
  if (!here || !there) return undefined;
  return graph
    .users(there)
    .find((user) => user.kind === kind && graph.parentOf(user) === there && targetOf(user) === here);
}

/** A peer forgets its target when the other side is deleted, and only a new one can pair again. */
function* followOtherSide(resource: Resource): Proposals {
  const other = otherSideOf(resource);
  if (!other || isWiped(other) === isWiped(resource)) return;
  const [wiped, left] = isWiped(other) ? [other, resource] : [resource, other];
  if (left.desired && left.selected) {
    const impact = isNetworkInUse(left) ? "interrupt" : "none";
    return yield {
      for: left,
      action: "replace",
      impact,
      note: `It cannot outlive the ${titleOf(wiped)}, its other side.`,
    };
  }
  const message = `This breaks the ${titleOf(left)} on network "${left.address.parent}", its other side.`;
  yield notice({ message, mend: "To pair the networks later, that one must be made again." }, wiped);
}

const PATTERN = "ovn.transit.pattern";

/** A connection to another OVN deployment, which remote peers use. */
export const integration = restKind(CATALOG["network-integration"], {
  fixed: ["type"],
  impacts: [["none", ["*"]]],
  review: { desired: [refuseNewSwitchNames] },
});

/** The server derives a transit switch's name from the integration's name and pattern, and would lose the old ones. */
function* refuseNewSwitchNames(resource: Resource): Proposals {
  const changesPattern = resource.edits.some(({ id }) => id === configField(PATTERN));
  if (changesPattern) yield* awaitDeletes(resource.graph.users(resource));
  const peers = resource.action === "rename" || changesPattern ? lastingUsers(resource) : [];
  if (peers.length === 0) return;
  yield refuse({
    field: changesPattern ? PATTERN : "name",
    message: `This cannot change while it names the transit switch of ${titlesOf(peers)}.`,
    mend: "Declare a second integration, and move the peers to it.",
  });
}
