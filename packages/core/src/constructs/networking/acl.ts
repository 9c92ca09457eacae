import type { Construct } from "constructs";
import { CATALOG } from "../../catalog/index.js";
import type { ResourceBuilder } from "../builder.js";
import { defineKind } from "../definition.js";
import { existing, type FromNameOptions, type IResource } from "../existing.js";
import type { ProjectScopedProps, ResourceProps } from "../resource.js";
import { kindTest, Resource } from "../resource.js";
import type { AclRule } from "./acl-rule.js";
import { normalizeRule } from "./acl-rule.js";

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

const KIND = defineKind(CATALOG["network-acl"]);

/**
 * Firewall rules, which apply to the networks and NICs that list it in `acls`.
 * @example
 * const acl = new NetworkAcl(stack, "https", { ingress: [{ action: "allow", protocol: "tcp", destinationPort: 443 }] });
 * network.addAcl(acl);
 */
export class NetworkAcl extends Resource<NetworkAclProps> {
  static override readonly is = kindTest<NetworkAcl>(KIND);

  /** An ACL that the app does not declare. */
  static fromName(scope: Construct, name: string, options?: FromNameOptions): IResource<"network-acl"> {
    return existing(scope, "network-acl", name, options);
  }

  declare readonly kind: "network-acl";

  constructor(scope: Construct, id: string, props: NetworkAclProps = {}) {
    super(scope, id, props, KIND);
  }

  /** Adds a rule for incoming traffic. */
  addIngress(rule: AclRule): void {
    this.appendTo("ingress", rule);
  }

  /** Adds a rule for outgoing traffic. */
  addEgress(rule: AclRule): void {
    this.appendTo("egress", rule);
  }

  protected override render(builder: ResourceBuilder, props: NetworkAclProps): void {
    for (const direction of ["ingress", "egress"] as const) {
      const rules = props[direction]?.map((rule, index) => normalizeRule(builder, rule, direction, index));
      builder.reportRepeats(rules ?? [], (index) => `${direction}.${index}`);
      builder.spec[direction] = rules;
    }
  }
}
