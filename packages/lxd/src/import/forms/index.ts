import type { Kind } from "../../provider/kind.js";
import type { Form } from "../form.js";
import { INSTANCE_FORMS } from "./instances.js";
import { NETWORKING_FORMS } from "./networking.js";
import { SERVER_FORMS } from "./server.js";
import { STORAGE_FORMS } from "./storage.js";

export const FORMS: ReadonlyMap<string, Form> = new Map(
  Object.entries({ ...INSTANCE_FORMS, ...NETWORKING_FORMS, ...SERVER_FORMS, ...STORAGE_FORMS }),
);

/** The kinds that come first in the app, each after those that it can refer to. */
const FIRST = [
  ...["project", "storage-pool", "network-integration", "cluster-group"],
  ...["network-address-set", "network-acl", "network-zone", "network-zone-record"],
  ...["network", "network-peer", "network-forward", "network-load-balancer"],
  ...["volume", "volume-snapshot", "storage-bucket", "storage-bucket-key", "image", "profile", "instance"],
];

/** The names of the kinds that a server lists, in the order of the app. Those that live in a project stand together. */
export function importOrder(kinds: readonly Kind[]): string[] {
  const named = (scope: string) =>
    kinds.filter(({ api, facts }) => api && facts.scope === scope).map(({ name }) => name);
  return [...new Set([...FIRST, ...named("project"), ...named("server")])];
}
