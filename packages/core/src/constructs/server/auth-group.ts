import type { Construct } from "constructs";
import * as z from "zod/mini";
import { apiText } from "../api-fields.js";
import type { ResourceBuilder } from "../builder.js";
import { fixedText, objectOf, satisfying } from "../props.js";
import type { Named } from "../reference.js";
import { defineKind, Resource, type ResourceProps } from "../resource.js";

/** The list that each kind is in, and whether it lives in a project. */
const ENTITIES = {
  project: ["projects", false],
  "storage-pool": ["storage-pools", false],
  instance: ["instances", true],
  profile: ["profiles", true],
  network: ["networks", true],
  "network-acl": ["network-acls", true],
  "network-zone": ["network-zones", true],
} as const;

/** Something that members of a group may do. */
export interface Permission {
  /** As LXD names it, such as `"operator"` or `"can_exec"`. */
  readonly entitlement: string;
  /**
   * What it applies to: a construct, or any entity as `lxc auth permission list` shows it.
   * @default the server
   */
  readonly on?: Named<keyof typeof ENTITIES> | { readonly type: string; readonly url: string };
}

export interface AuthGroupProps extends Omit<ResourceProps, "config"> {
  /**
   * What its members may do.
   * @default nothing
   */
  readonly permissions?: readonly Permission[];
}

const apiUrl = satisfying('a URL that starts with "/1.0"', (url) => /^\/1\.0($|\/)/.test(String(url)));
const construct = satisfying(
  "a project, pool, instance, profile, network, ACL or zone",
  (value) => Resource.is(value) && Object.hasOwn(ENTITIES, value.kind),
);
const entity = z.union([construct, objectOf({}, { type: fixedText, url: apiUrl })]);

const KIND = defineKind({
  kind: "auth-group",
  scope: "server",
  without: ["config"],
  props: { permissions: z.array(objectOf({ on: entity }, { entitlement: fixedText })) },
  lists: { permissions: { entity_type: apiText, url: apiText, entitlement: apiText } },
  names: { pattern: /^(?!\.\.?$)[^/:\p{Cc}]+$/u, must: 'have no "/" or ":", and not be "." or ".."' },
});

/** A set of permissions that identities get by being in it. LXD only. */
export class AuthGroup extends Resource<AuthGroupProps> {
  declare readonly kind: "auth-group";

  constructor(scope: Construct, id: string, props: AuthGroupProps = {}) {
    super(scope, id, props, KIND);
  }

  protected render(builder: ResourceBuilder, { permissions }: AuthGroupProps): void {
    if (!permissions) return;
    const lowered = permissions.map(({ entitlement, on }) => ({ ...entityOf(builder, on), entitlement }));
    const byText = new Map(lowered.map((permission) => [JSON.stringify(permission), permission]));
    builder.spec.permissions = [...byText].sort(([one], [other]) => (one < other ? -1 : 1)).map(([, item]) => item);
  }
}

function entityOf(builder: ResourceBuilder, on: Permission["on"]): { entity_type: string; url: string } {
  if (!on) return { entity_type: "server", url: "/1.0" };
  if (!("kind" in on)) return { entity_type: on.type, url: on.url };
  const [list, isInProject] = ENTITIES[on.kind];
  const project = (Resource.is(on) && on.project) || "default";
  const name = builder.refer(on.kind, on, "permissions", { project });
  const query = isInProject ? `?${new URLSearchParams({ project })}` : "";
  return { entity_type: on.kind.replace("-", "_"), url: `/1.0/${list}/${encodeURIComponent(name)}${query}` };
}
