import { CATALOG } from "@lxdcdk/core/catalog";
import type { Command } from "../../model/command.js";
import type { Live } from "../../model/live.js";
import { isKeptAt } from "../../model/marker.js";
import { discardImport } from "../../provider/archives.js";
import type { Job } from "../../provider/job.js";
import type { Layer, Report } from "../../provider/kind.js";
import type { Proposals } from "../../provider/proposal.js";
import { type DesiredResource, isDesired, isKept, isNew, type Resource } from "../../provider/resource.js";
import { type RestKind, restKind } from "../../provider/rest.js";
import { originalReferences } from "../storage/original.js";
import { addressesOf, INSTANCE_ATTRIBUTES } from "./addresses.js";
import { awaitAgent } from "./agent.js";
import { takeClaims } from "./claims.js";
import { ignoredCloudInit, isSameCloudConfig, noticeHiddenCloudInit } from "./cloud-init.js";
import { createInstance, NEW_INSTANCE_RULES } from "./create.js";
import { deleteInstance, refuseLostVolumes, refuseProtected } from "./delete.js";
import { runCommand, withOnFailure } from "./exec.js";
import { awaitHealthy, refuseImpossibleWait } from "./health.js";
import { updateKept } from "./keep.js";
import { volumesOf } from "./layout.js";
import { refuseSharedDnsName } from "./nic-conflicts.js";
import { exclusiveValuesOf, noticeSharedVolumes } from "./overlap.js";
import { placeInstance } from "./placement.js";
import { DEFAULT_STOP_TIMEOUT } from "./power.js";
import { replaceInstance } from "./replace.js";
import { restoreInstance, reviewRestoration } from "./restore.js";
import { EXISTING_INSTANCE_RULES, recheckInstance, restartAsItIs } from "./review.js";
import { applyDeviceOverrides, awaitedBy, hasNeverRun, isUp, profilesOf, refOf, willRun } from "./state.js";
import { updateInstance } from "./update.js";

export const instance: RestKind = restKind(CATALOG.instance, {
  noun: (fields) => (fields?.get("type") === "virtual-machine" ? "virtual machine" : "container"),
  // A new `target` becomes a move, which a rebuild in place cannot include.
  fixed: ["type", "target"],
  impacts: null,
  schema: { normalize, ignored: ignoredCloudInit, storedAs: isSameCloudConfig },
  api: {
    // For a PUT, the server records an operation, which must then be waited for. It answers a PATCH when it is done.
    patch: (client, address, body, etag) => client.write("PATCH", instance.api.url(address), body, { etag }),
  },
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
      reviewRestoration,
      noticeHiddenCloudInit,
      refuseImpossibleWait,
      recordOptions,
    ],
    final: [refuseProtected, refuseSharedDnsName, takeClaims, refuseLostVolumes, noticeSharedVolumes],
    claims: exclusiveValuesOf,
    recheck: recheckInstance,
  },
  attributes: INSTANCE_ATTRIBUTES,
  power: { isRunning: isUp, willRun, restart: restartAsItIs, awaitHealthy, run },
  inspect: { report, layers },
  snapshots: {
    mounted: (instance) => [...new Set([...volumesOf(instance, "before"), ...volumesOf(instance, "after")])],
    exportRequest: { instance_only: false },
    restoreCommand: ({ name }, snapshot, remote, flavor) => [
      ...(flavor === "incus" ? ["snapshot", "restore"] : ["restore"]),
      ...[`${remote}${name}`, snapshot],
    ],
  },
  create: (resource) => (resource.restoration ? restoreInstance(resource) : createInstance(resource)),
  update(resource) {
    if (isKept(resource) && resource.action === "update") return updateKept(resource);
    return resource.restoration && isDesired(resource) ? restoreInstance(resource) : updateInstance(resource);
  },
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
  if (!marker) return discardImport(live);
  // Until it is stripped, a kept instance's marker has its former address, as those of its files and commands do.
  if (isKeptAt(live.address, marker)) return { ...live, marker: { ...marker, at: live.address } };
  if (marker.unfinished?.trial && hasNeverRun(live)) return { ...live, gone: true };
  if (!marker.unfinished?.create) return live;
  // The server sets this key last, so a new instance without it was left with no root disk.
  if (hasNeverRun(live)) return body.config?.["volatile.apply_template"] ? live : { ...live, gone: true };
  // An instance that has run was created in full, so no write is needed to clear `create`.
  const { create: _, ...rest } = marker.unfinished;
  return { ...live, marker: { ...marker, unfinished: Object.keys(rest).length > 0 ? rest : undefined } };
}

async function run(job: Job, command: Command, onFailure: readonly string[] | undefined): Promise<void> {
  await awaitAgent(job);
  const instance = refOf(job.address);
  await withOnFailure(job, instance, onFailure, runCommand(job, instance, command));
}

function recordOptions(resource: DesiredResource): Proposals {
  const { image, running, stopTimeout, disposable } = resource.desired.manifest.options ?? {};
  const keepsImage = !isNew(resource) && !resource.desired.adopts;
  const former = resource.live?.marker;
  const isSameTimeout =
    former && (former.stopTimeout ?? DEFAULT_STOP_TIMEOUT) === (stopTimeout ?? DEFAULT_STOP_TIMEOUT);
  const marker = { running, disposable, stopTimeout: isSameTimeout ? former.stopTimeout : stopTimeout };
  const origin = resource.restoration?.former.marker ?? (keepsImage ? former : { image });
  return [{ marker: { image: origin?.image, ...marker } }];
}

function report(resource: Resource): Report {
  return {
    addresses: addressesOf(resource),
    pendingRestart: [...new Set(awaitedBy(resource).map(({ part }) => part))].sort(),
  };
}

function layers(resource: Resource): Layer[] {
  const profiles = profilesOf(resource, resource.before).map((profile) => {
    return { source: `profile "${profile.address.name}"`, fields: profile.before ?? new Map() };
  });
  return [...profiles, { source: "the instance", fields: resource.before ?? new Map() }];
}
