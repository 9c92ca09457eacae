import type { Construct } from "constructs";
import { CATALOG, PEER } from "../../catalog/index.js";
import type { ResourceBuilder } from "../builder.js";
import { defineKind } from "../definition.js";
import { entryOf } from "../properties.js";
import type { Named, Ref } from "../reference.js";
import { nameOf } from "../reference.js";
import type { ProjectScopedProps, ResourceProps } from "../resource.js";
import { kindTest, Resource } from "../resource.js";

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

/** A peer. Unlike the class, this type is the same in every copy of lxdcdk. */
export interface INetworkPeer extends Named<"network-peer"> {
  /** The name of the network on this side. */
  readonly network: string;
}

const KIND = defineKind(CATALOG["network-peer"]);

/**
 * One side of a direct route between two OVN networks.
 * @example
 * new NetworkPeer(stack, "to-back", { network: "front", targetNetwork: "back" });
 * new NetworkPeer(stack, "to-front", { network: "back", targetNetwork: "front" });
 */
export class NetworkPeer extends Resource<NetworkPeerProps> {
  static override readonly is = kindTest<NetworkPeer>(KIND);

  declare readonly kind: "network-peer";
  /** The name of the network on this side. */
  readonly network: string;

  constructor(scope: Construct, id: string, props: NetworkPeerProps) {
    super(scope, id, props, KIND);
    this.network = nameOf(props?.network);
  }

  protected override render(
    builder: ResourceBuilder,
    { targetNetwork, targetProject, targetIntegration }: NetworkPeerProps,
  ): void {
    if (targetIntegration && (targetNetwork || targetProject)) {
      builder.error("targetIntegration", "A peer leads to a network or to an integration, not to both.");
    } else if (targetIntegration) {
      const name = builder.refer("network-integration", targetIntegration, "targetIntegration");
      Object.assign(builder.spec, { type: "remote" }, entryOf(PEER, { targetIntegration: name }));
    } else if (targetNetwork) {
      const project = nameOf(targetProject) ?? this.otherProjectOf(targetNetwork);
      const name = builder.refer("network", targetNetwork, "targetNetwork", { project });
      Object.assign(builder.spec, entryOf(PEER, { targetNetwork: name, targetProject: project }));
      if (name === builder.parent && (project ?? this.project) === this.project) {
        builder.error("targetNetwork", "A network cannot be its own peer.");
      }
    } else builder.error(undefined, "A peer needs `targetNetwork` or `targetIntegration`.");
  }

  private otherProjectOf(network: Ref<"network">): string | undefined {
    return Resource.is(network) && network.project !== this.project ? (network.project ?? "default") : undefined;
  }
}
