import { defineKind } from "../define.js";

export const zone = defineKind({
  name: "network-zone",
  noun: "zone",
  scope: "project",
  feature: "features.networks.zones",
  formerFeature: { key: "features.networks", until: "projects_networks_zones" },
  namedServerWide: true,
  extensions: ["network_dns"],
  allProjectsExtension: "network_zones_all_projects",
  collection: () => ["network-zones"],
  storesAsGiven: true,
});

export const zoneRecord = defineKind({
  name: "network-zone-record",
  noun: "record",
  scope: "project",
  feature: zone.feature,
  formerFeature: zone.formerFeature,
  parentKind: zone.name,
  extensions: ["network_dns_records"],
  collection: ({ parent = "" }) => ["network-zones", parent, "records"],
  fields: ["entries"],
  storesAsGiven: true,
});
