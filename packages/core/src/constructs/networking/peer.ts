import type { Construct } from "constructs";
import { HOST_NAME, type NameRule } from "../../catalog/names.js";
import type { ResourceBuilder } from "../builder.js";
import { reference } from "../props.js";
import { nameOf, type Ref } from "../reference.js";
import { defineKind, type ProjectScopedProps, Resource, type ResourceProps } from "../resource.js";
import { inProjectOf } from "./parent.js";

export interface NetworkPeerProps extends ResourceProps, ProjectScopedProps {
  /** The OVN network on this side. */
  readonly network: Ref<"network">;
  /**
   * The OVN network on the other side. Traffic flows once that has a peer for this one.
   * @default none, with `targetIntegration`
   */
  readonly targetNetwork?: Ref<"network">;
  /**
   * The project of `targetNetwork`.
   * @default that of the construct, or else the peer's own
   */
  readonly targetProject?: Ref<"project">;
  /**
   * The integration that leads to a network of another Incus deployment, in place of `targetNetwork`.
   * @default none
   */
  readonly targetIntegration?: Ref<"network-integration">;
}

const PEER_NAME: NameRule = {
  pattern: new RegExp(`(?!(in|ex)ternal$)${HOST_NAME.pattern.source}`, "i"),
  must: `${HOST_NAME.must}, and not "internal" or "external"`,
};

const KIND = defineKind({
  kind: "network-peer",
  scope: "project",
  required: { network: reference("network") },
  props: {
    targetNetwork: reference("network"),
    targetProject: reference("project"),
    targetIntegration: reference("network-integration"),
  },
  names: PEER_NAME,
});

/** One side of a direct route between two OVN networks. */
export class NetworkPeer extends Resource<NetworkPeerProps> {
  declare readonly kind: "network-peer";
  /** The name of the network on this side. */
  readonly network: string;

  constructor(scope: Construct, id: string, props: NetworkPeerProps) {
    super(scope, id, inProjectOf(props?.network, props), KIND);
    this.network = nameOf(props?.network);
  }

  protected render(
    builder: ResourceBuilder,
    { network, targetNetwork, targetProject, targetIntegration }: NetworkPeerProps,
  ): void {
    builder.parent = builder.refer("network", network, "network");
    if (targetIntegration && (targetNetwork || targetProject)) {
      builder.error("targetIntegration", "A peer leads to a network or to an integration, not to both.");
    } else if (targetIntegration) {
      builder.spec.type = "remote";
      builder.spec.target_integration = builder.refer("network-integration", targetIntegration, "targetIntegration");
    } else if (targetNetwork) {
      const project = nameOf(targetProject) ?? this.otherProjectOf(targetNetwork);
      builder.spec.target_project = project;
      builder.spec.target_network = builder.refer("network", targetNetwork, "targetNetwork", { project });
      if (builder.spec.target_network === builder.parent && (project ?? this.project) === this.project) {
        builder.error("targetNetwork", "A network cannot be its own peer.");
      }
    } else builder.error(undefined, "A peer needs `targetNetwork` or `targetIntegration`.");
  }

  private otherProjectOf(network: Ref<"network">): string | undefined {
    return Resource.is(network) && network.project !== this.project ? (network.project ?? "default") : undefined;
  }
}
