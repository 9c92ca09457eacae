import type { Construct } from "constructs";
import * as z from "zod/mini";
import type { ResourceBuilder } from "../builder.js";
import { reference } from "../props.js";
import type { Ref } from "../reference.js";
import { defineKind, Resource, type ResourceProps } from "../resource.js";
import { nameSet } from "./trusted-certificate.js";

export interface IdentityProviderGroupProps extends Omit<ResourceProps, "config" | "description"> {
  /** The groups whose permissions its members get. */
  readonly groups: readonly Ref<"auth-group">[];
}

const KIND = defineKind({
  kind: "identity-provider-group",
  scope: "server",
  without: ["config", "description"],
  required: { groups: z.array(reference("auth-group")) },
});

/** A group that the OIDC provider names in its claims, mapped to auth groups. LXD only. */
export class IdentityProviderGroup extends Resource<IdentityProviderGroupProps> {
  declare readonly kind: "identity-provider-group";

  constructor(scope: Construct, id: string, props: IdentityProviderGroupProps) {
    super(scope, id, props, KIND);
  }

  protected render(builder: ResourceBuilder, { groups }: IdentityProviderGroupProps): void {
    builder.spec.groups = nameSet(builder, "auth-group", groups, "groups");
  }
}
