import { CATALOG } from "@lxdcdk/core/catalog";
import type { Live } from "../../model/live.js";
import type { Layer, Report } from "../../provider/kind.js";
import type { Proposals } from "../../provider/proposal.js";
import { type DesiredResource, isNew, type Resource } from "../../provider/resource.js";
import { restKind } from "../../provider/rest.js";
import { originalReferences } from "../storage/original.js";
import { fixedAddress, INSTANCE_ATTRIBUTES, leasedAddress, nicsOf, stateOf } from "./addresses.js";
import { takeClaims } from "./claims.js";
import { ignoredCloudInit, isSameCloudConfig, noticeHiddenCloudInit } from "./cloud-init.js";
import { createInstance, NEW_INSTANCE_RULES } from "./create.js";
import { deleteInstance, refuseLostVolumes, refuseProtected } from "./delete.js";
import { refuseImpossibleHealthCheck } from "./health.js";
import { refuseSharedDnsName } from "./nic-conflicts.js";
import { placeInstance } from "./placement.js";
import { DEFAULT_STOP_TIMEOUT } from "./power.js";
import { replaceInstance } from "./replace.js";
import { EXISTING_INSTANCE_RULES, recheckInstance } from "./review.js";
import { applyDeviceOverrides, awaitedBy, hasNeverRun, isUp, profilesOf } from "./state.js";
import { updateInstance } from "./update.js";

export const instance = restKind(CATALOG.instance, {
  noun: (fields) => (fields?.get("type") === "virtual-machine" ? "virtual machine" : "container"),
  // A new `target` becomes a move, which a rebuild in place cannot include.
  fixed: ["type", "target"],
  impacts: null,
  schema: { normalize, ignored: ignoredCloudInit, storedAs: isSameCloudConfig },
  references: {
    of(spec, desired) {
      const manifest = desired?.manifest;
      const image = manifest?.options?.image;
      const group = manifest?.target?.startsWith("@")
        ? manifest.target.slice(1)
        : spec.config?.["volatile.cluster.group"];
      return [
        ...originalReferences(manifest),
        ...(image === undefined ? [] : [{ kind: "image", name: image, field: ["image"], optional: true }]),
        ...(typeof group !== "string"
          ? []
          : [{ kind: "cluster-group", name: group, field: ["target"], optional: true }]),
      ];
    },
  },
  review: {
    prepare: applyDeviceOverrides,
    desired: [
      placeInstance,
      ...EXISTING_INSTANCE_RULES,
      ...NEW_INSTANCE_RULES,
      noticeHiddenCloudInit,
      refuseImpossibleHealthCheck,
      recordOptions,
    ],
    final: [refuseProtected, refuseSharedDnsName, takeClaims, refuseLostVolumes],
    recheck: recheckInstance,
  },
  attributes: INSTANCE_ATTRIBUTES,
  power: { isRunning: isUp },
  inspect: { report, layers },
  snapshots: {
    restoreCommand: ({ name }, snapshot, remote, flavor) => [
      ...(flavor === "incus" ? ["snapshot", "restore"] : ["restore"]),
      ...[`${remote}${name}`, snapshot],
    ],
  },
  create: createInstance,
  update: updateInstance,
  replace: replaceInstance,
  delete: deleteInstance,
});

function normalize(live: Live): Live {
  const { marker, body } = live;
  // A cluster lists only the name of an instance whose member is down.
  if (body.status === "Error" && !body.config) {
    const isClustered = body.location && body.location !== "none";
    return {
      ...live,
      unreadable: isClustered ? `the cluster member "${body.location}" is down` : "the server fails to load it",
    };
  }
  if (marker?.unfinished?.trial && hasNeverRun(live)) return { ...live, gone: true };
  if (!marker?.unfinished?.create) return live;
  // The server sets this key last, so a new instance without it was left with no root disk.
  if (hasNeverRun(live)) return body.config?.["volatile.apply_template"] ? live : { ...live, gone: true };
  // An instance that has run was created in full, so no write is needed to clear `create`.
  const { create: _, ...rest } = marker.unfinished;
  return { ...live, marker: { ...marker, unfinished: Object.keys(rest).length > 0 ? rest : undefined } };
}

function recordOptions(resource: DesiredResource): Proposals {
  const { image, running, stopTimeout } = resource.desired.manifest.options ?? {};
  const keepsImage = !isNew(resource) && !resource.desired.adopts;
  const former = resource.live?.marker;
  const isSameTimeout =
    former && (former.stopTimeout ?? DEFAULT_STOP_TIMEOUT) === (stopTimeout ?? DEFAULT_STOP_TIMEOUT);
  const marker = { running, stopTimeout: isSameTimeout ? former.stopTimeout : stopTimeout };
  return [{ marker: { ...marker, image: keepsImage ? former?.image : image } }];
}

function report(resource: Resource): Report {
  const { live, graph } = resource;
  if (!live) return {};
  const state = isUp(live) ? graph.query(stateOf(live.address)) : undefined;
  const addresses = (["ipv4", "ipv6"] as const).flatMap((family) =>
    nicsOf(live).flatMap((nic) => fixedAddress(nic, family) ?? leasedAddress(nic, family, state) ?? []),
  );
  return { addresses, pendingRestart: [...new Set(awaitedBy(resource).map(({ part }) => part))].sort() };
}

function layers(resource: Resource): Layer[] {
  const profiles = profilesOf(resource, resource.before).map((profile) => {
    return { source: `profile "${profile.address.name}"`, fields: profile.before ?? new Map() };
  });
  return [...profiles, { source: "the instance", fields: resource.before ?? new Map() }];
}
