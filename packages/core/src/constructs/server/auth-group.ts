import type { Construct } from "constructs";
import * as z from "zod/mini";
import { CATALOG, PERMISSION } from "../../catalog/index.js";
import type { ResourceBuilder } from "../builder.js";
import { defineKind } from "../definition.js";
import { entryOf } from "../properties.js";
import { fixedText, objectOf, satisfying } from "../props.js";
import type { Named } from "../reference.js";
import type { ResourceProps } from "../resource.js";
import { kindTest, Resource } from "../resource.js";

/** The kinds whose constructs a permission can be on. */
const ENTITIES = ["project", "storage-pool", "instance", "profile", "network", "network-acl", "network-zone"] as const;

/** Something that members of a group may do. */
export interface Permission {
  /** As LXD names it, such as `"operator"` or `"can_exec"`. */
  readonly entitlement: string;
  /**
   * What it applies to: a construct, or any entity as `lxc auth permission list` shows it.
   * @default the server
   */
  readonly on?: Named<(typeof ENTITIES)[number]> | { readonly type: string; readonly url: string };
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
  (value) => Resource.is(value) && ENTITIES.some((kind) => kind === value.kind),
);
const entity = z.union([construct, objectOf({}, { type: fixedText, url: apiUrl })]);

const KIND = defineKind(CATALOG["auth-group"], {
  without: ["config"],
  props: { permissions: z.array(objectOf({ on: entity }, { entitlement: fixedText })) },
});

/**
 * A set of permissions that identities get by being in it. LXD only.
 * @example
 * new AuthGroup(stack, "web-operators", { permissions: [{ entitlement: "can_exec", on: web }] });
 */
export class AuthGroup extends Resource<AuthGroupProps> {
  static override readonly is = kindTest<AuthGroup>(KIND);

  /** A group that the app does not declare. */
  static fromName(_scope: Construct, name: string): Named<"auth-group"> {
    return { kind: "auth-group", name };
  }

  declare readonly kind: "auth-group";

  constructor(scope: Construct, id: string, props: AuthGroupProps = {}) {
    super(scope, id, props, KIND);
  }

  protected override render(builder: ResourceBuilder, { permissions }: AuthGroupProps): void {
    if (!permissions) return;
    const normalized = permissions.map(({ entitlement, on }) =>
      entryOf(PERMISSION, { ...entityOf(builder, on), entitlement }),
    );
    const byText = new Map(normalized.map((permission) => [JSON.stringify(permission), permission]));
    builder.spec.permissions = [...byText].sort(([one], [other]) => (one < other ? -1 : 1)).map(([, item]) => item);
  }
}

function entityOf(builder: ResourceBuilder, on: Permission["on"]): { type: string; url: string } {
  if (!on) return { type: "server", url: "/1.0" };
  if (!("kind" in on)) return on;
  const { collection, scope } = CATALOG[on.kind];
  const project = (Resource.is(on) && on.project) || "default";
  const name = builder.refer(on.kind, on, "permissions", { project });
  const query = scope === "project" ? `?${new URLSearchParams({ project })}` : "";
  return { type: on.kind.replace("-", "_"), url: `/1.0/${collection}/${encodeURIComponent(name)}${query}` };
}
