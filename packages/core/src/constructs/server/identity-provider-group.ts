import type { Construct } from "constructs";
import { CATALOG } from "../../catalog/index.js";
import { defineKind } from "../definition.js";
import type { Ref } from "../reference.js";
import type { ResourceProps } from "../resource.js";
import { kindTest, Resource } from "../resource.js";

export interface IdentityProviderGroupProps extends Omit<ResourceProps, "config" | "description"> {
  /** The groups whose permissions its members get. */
  readonly groups: readonly Ref<"auth-group">[];
}

const KIND = defineKind(CATALOG["identity-provider-group"], { without: ["config", "description"] });

/**
 * A group that the OIDC provider names in its claims, mapped to auth groups. LXD only.
 * @example
 * new IdentityProviderGroup(stack, "platform-team", { groups: ["admins"] });
 */
export class IdentityProviderGroup extends Resource<IdentityProviderGroupProps> {
  static override readonly is = kindTest<IdentityProviderGroup>(KIND);

  declare readonly kind: "identity-provider-group";

  constructor(scope: Construct, id: string, props: IdentityProviderGroupProps) {
    super(scope, id, props, KIND);
  }
}
