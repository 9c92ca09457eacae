import { defineKind } from "../define.js";
import { originalReferences } from "../storage/original.js";
import { createInstance, removeInstance, updateInstance } from "./apply.js";
import { instanceAttribute, unsettlesAttribute } from "./attributes.js";
import { isSameCloudConfig } from "./cloud-config.js";
import { ignoredCloudInit } from "./cloud-init.js";
import { refuseLostVolumes } from "./dependents.js";
import { verifyDnsName } from "./dns-names.js";
import { withDeviceOverrides } from "./expanded.js";
import { verifyFixedAddresses } from "./fixed-addresses.js";
import { settleReachability } from "./placement.js";
import { recheckInstance } from "./recheck.js";
import { replaceInstance } from "./replace.js";
import { layersOfInstance, reportOnInstance } from "./report.js";
import { reviewInstance } from "./review.js";
import { isUp, settleCreation } from "./status.js";

export const instance = defineKind({
  name: "instance",
  noun: (fields) => (fields?.get("type") === "virtual-machine" ? "virtual machine" : "container"),
  scope: "project",
  allProjectsExtension: "instance_all_projects",
  collection: () => ["instances"],
  holdsData: true,
  movable: ["name"],
  fields: ["type", "profiles", "ephemeral"],
  // Review turns a new `target` into a move, which a rebuild in place cannot include.
  fixed: ["type", "target"],
  isRunning: isUp,
  settle: (live) => settleCreation(settleReachability(live)),
  ignored: ignoredCloudInit,
  storedAs: isSameCloudConfig,
  complete: withDeviceOverrides,

  references(spec, resource) {
    const image = resource?.options?.image;
    const group = resource?.target?.startsWith("@")
      ? resource.target.slice(1)
      : spec.config?.["volatile.cluster.group"];
    return [
      ...originalReferences(resource),
      ...(image === undefined ? [] : [{ kind: "image", name: image, field: ["image"], optional: true }]),
      ...(typeof group !== "string" ? [] : [{ kind: "cluster-group", name: group, field: ["target"], optional: true }]),
    ];
  },

  review: reviewInstance,
  verify(draft) {
    verifyDnsName(draft);
    verifyFixedAddresses(draft);
    refuseLostVolumes(draft);
  },
  attribute: instanceAttribute,
  unsettles: unsettlesAttribute,
  report: reportOnInstance,
  layers: layersOfInstance,
  recheck: recheckInstance,
  create: createInstance,
  update: updateInstance,
  replace: replaceInstance,
  remove: removeInstance,
  restoreCommand: ({ name }, snapshot, remote, flavor) => [
    ...(flavor === "incus" ? ["snapshot", "restore"] : ["restore"]),
    `${remote}${name}`,
    snapshot,
  ],
});
