import type { Construct } from "constructs";
import * as z from "zod/mini";
import { HOST_NAME } from "../../catalog/names.js";
import type { ResourceBuilder } from "../builder.js";
import { defineKind, type ProjectScopedProps, Resource, type ResourceProps } from "../resource.js";
import { type AclRule, API_RULE, lowerRule, RULE_SCHEMA } from "./acl-rule.js";
import { reportRepeats } from "./entries.js";

export interface NetworkAclProps extends ResourceProps, ProjectScopedProps {
  /**
   * The rules for traffic that goes to instances.
   * @default none, so all is rejected
   */
  readonly ingress?: readonly AclRule[];
  /**
   * The rules for traffic that comes from instances.
   * @default none, so all is rejected
   */
  readonly egress?: readonly AclRule[];
}

const KIND = defineKind({
  kind: "network-acl",
  scope: "project",
  props: { ingress: z.array(RULE_SCHEMA), egress: z.array(RULE_SCHEMA) },
  lists: { ingress: API_RULE, egress: API_RULE },
  names: HOST_NAME,
});

/** Firewall rules, which apply to the networks and NICs that list it in `acls`. */
export class NetworkAcl extends Resource<NetworkAclProps> {
  declare readonly kind: "network-acl";

  constructor(scope: Construct, id: string, props: NetworkAclProps = {}) {
    super(scope, id, props, KIND);
  }

  protected render(builder: ResourceBuilder, props: NetworkAclProps): void {
    for (const direction of ["ingress", "egress"] as const) {
      const rules = props[direction]?.map((rule, index) => lowerRule(builder, rule, direction, index));
      reportRepeats(builder, rules ?? [], (index) => `${direction}.${index}`);
      builder.spec[direction] = rules;
    }
  }
}
