import type { KindFacts } from "../facts.js";
import { NOT_EMPTY } from "../names.js";

const IN_GUEST = { scope: "project", parentKind: "instance", markerHost: "parent", names: NOT_EMPTY } as const;

export const GUEST_KINDS = [
  {
    ...IN_GUEST,
    name: "guest-directory",
    noun: "directory",
    construct: "GuestDirectory",
    fields: ["mode", "uid", "gid"],
  },
  {
    ...IN_GUEST,
    name: "guest-file",
    noun: "file",
    construct: "GuestFile",
    fields: ["content", "asset", "size", "mode", "uid", "gid"],
  },
  {
    ...IN_GUEST,
    name: "guest-command",
    noun: "command",
    construct: "GuestCommand",
    fields: ["command", "values", "cwd", "uid", "gid", "timeout"],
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
