import { defineKind } from "../define.js";
import { createInstance, removeInstance, updateInstance } from "./apply.js";
import { instanceAttribute, unsettlesAttribute } from "./attributes.js";
import { ignoredCloudInit } from "./cloud-init.js";
import { withDeviceOverrides } from "./expanded.js";
import { replaceInstance } from "./replace.js";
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
  fixed: ["type"],
  isRunning: isUp,
  settle: settleCreation,
  ignored: ignoredCloudInit,
  complete: withDeviceOverrides,

  references(_spec, resource) {
    const { image, copyOf } = resource?.options ?? {};
    if (image !== undefined) return [{ kind: "image", name: image, field: ["image"], optional: true }];
    return copyOf
      ? [{ kind: "instance", name: copyOf.name, project: copyOf.project, field: ["copyOf"], optional: true }]
      : [];
  },

  review: reviewInstance,
  attribute: instanceAttribute,
  unsettles: unsettlesAttribute,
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
