import type { KindFacts } from "../facts.js";
import { NOT_EMPTY } from "../names.js";
import { IN_VOLUMES } from "./base.js";

const IN_GUEST = { scope: "project", parentKind: "instance", markerHost: "parent", names: NOT_EMPTY } as const;
const PERMISSIONS = ["mode", "uid", "gid", "owner", "group"] as const;
const FILE_FIELDS = ["content", "asset", "size", ...PERMISSIONS] as const;

export const GUEST_KINDS = [
  {
    ...IN_GUEST,
    name: "guest-directory",
    noun: "directory",
    construct: "GuestDirectory",
    fields: PERMISSIONS,
  },
  {
    ...IN_GUEST,
    name: "guest-file",
    noun: "file",
    construct: "GuestFile",
    fields: FILE_FIELDS,
  },
  {
    ...IN_VOLUMES,
    name: "volume-file",
    noun: "file",
    construct: "VolumeFile",
    parentKind: "volume",
    parentProperty: "volume",
    markerHost: "parent",
    names: NOT_EMPTY,
    fields: FILE_FIELDS,
    extensions: ["file_storage_volume"],
  },
  {
    ...IN_GUEST,
    name: "guest-command",
    noun: "command",
    construct: "GuestCommand",
    fields: ["command", "values", "cwd", "uid", "gid", "timeout", "capture"],
    movable: ["name"],
  },
  {
    ...IN_GUEST,
    name: "guest-resource",
    noun: "guest resource",
    construct: "GuestResource",
    fields: ["value", "read", "apply", "remove"],
    movable: ["name"],
  },
  {
    ...IN_GUEST,
    name: "guest-check",
    noun: "health check",
    construct: "HealthCheck",
    fields: ["command", "cwd", "uid", "gid", "timeout"],
    movable: ["name"],
  },
] as const satisfies readonly KindFacts[];
