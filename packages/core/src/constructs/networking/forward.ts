import type { Construct } from "constructs";
import { CATALOG, type FORWARD_KEYS, FORWARD_PORT } from "../../catalog/index.js";
import { canonicalAddress } from "../addresses.js";
import type { ResourceBuilder } from "../builder.js";
import { defineKind } from "../definition.js";
import type { ConfigOf } from "../key-table.js";
import { entryOf, renderProperties } from "../properties.js";
import { kindTest, Resource } from "../resource.js";
import type { ListenerPort, ListenerProps } from "./listener.js";
import { checkListenAddress, normalizeListenerPorts, normalizeTargetAddress } from "./listener.js";
import type { Ports } from "./ports.js";
import { checkPortCounts, normalizePorts } from "./ports.js";

/** Ports of a forward, and where their traffic goes. */
export interface ForwardPort extends ListenerPort {
  /** The address on the network that gets the traffic, such as an instance's `ipv4Address`. */
  readonly targetAddress: string;
  /**
   * One port for all the traffic, or one for each listen port.
   * @default the listen port
   */
  readonly targetPort?: Ports;
  /**
   * Also give traffic from the target ports the listen address as its source. For bridges, on newer Incus.
   * @default false
   */
  readonly snat?: boolean;
}

export interface NetworkForwardProps extends ListenerProps<ConfigOf<typeof FORWARD_KEYS, "forward">> {
  /**
   * Where traffic goes that none of `ports` takes.
   * @default nowhere
   */
  readonly targetAddress?: string;
  /**
   * The ports that have a target of their own.
   * @default none
   */
  readonly ports?: readonly ForwardPort[];
  /**
   * The cluster member that listens, on a bridge.
   * @default the one that answers
   */
  readonly target?: string;
}

const KIND = defineKind(CATALOG["network-forward"]);

/**
 * Sends what reaches an outside address on to addresses on a bridge or an OVN network.
 * @example
 * new NetworkForward(stack, "public", {
 *   network,
 *   listenAddress: "192.0.2.10",
 *   ports: [{ listenPort: 443, targetAddress: web.ipv4Address }],
 * });
 */
export class NetworkForward extends Resource<NetworkForwardProps> {
  static override readonly is = kindTest<NetworkForward>(KIND);

  declare readonly kind: "network-forward";
  /** Its listen address, as the server spells it. */
  declare readonly name: string;

  constructor(scope: Construct, id: string, props: NetworkForwardProps) {
    super(scope, id, props, KIND);
    this.name = canonicalAddress(props?.listenAddress) ?? this.name;
  }

  /** Forwards more ports. */
  addPort(port: ForwardPort): void {
    this.appendTo("ports", port);
  }

  protected override render(builder: ResourceBuilder, props: NetworkForwardProps): void {
    checkListenAddress(builder, props.listenAddress);
    const given = props.targetAddress;
    renderProperties(builder, {
      targetAddress: given === undefined ? undefined : normalizeTargetAddress(builder, given, "targetAddress"),
    });
    if (!props.ports) return;
    const fallback = JSON.stringify(builder.config.get("target_address"));
    builder.spec.ports = normalizeListenerPorts(builder, props.ports).map(({ port, field, listen, common }) => {
      const address = normalizeTargetAddress(builder, port.targetAddress, `${field}.targetAddress`);
      if (JSON.stringify(address) === fallback) {
        const message = "The server refuses a port whose target is also that of the whole forward.";
        builder.error(`${field}.targetAddress`, message, "Remove one of them.");
      }
      const target = normalizePorts(builder, port.targetPort, `${field}.targetPort`);
      checkPortCounts(builder, listen, target, `${field}.targetPort`);
      return entryOf(FORWARD_PORT, { ...common, targetAddress: address, targetPort: target.text, snat: port.snat });
    });
  }
}
