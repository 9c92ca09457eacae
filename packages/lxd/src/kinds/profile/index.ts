import { defineKind } from "../define.js";
import { isSameCloudConfig } from "../instance/cloud-config.js";
import { ignoredCloudInit } from "../instance/cloud-init.js";
import { verifyDnsNamesOfUsers } from "../instance/dns-names.js";
import { updateProfile } from "./apply.js";
import { recheckProfile } from "./recheck.js";
import { reviewProfile } from "./review.js";

export const profile = defineKind({
  name: "profile",
  noun: "profile",
  scope: "project",
  feature: "features.profiles",
  allProjectsExtension: "profiles_all_projects",
  collection: () => ["profiles"],
  movable: ["name"],
  storesAsGiven: true,
  isShared: ({ name }) => name === "default",
  ignored: ignoredCloudInit,
  storedAs: isSameCloudConfig,
  review: reviewProfile,
  verify: verifyDnsNamesOfUsers,
  recheck: recheckProfile,
  update: updateProfile,
});
