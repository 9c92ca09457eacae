import type { Construct } from "constructs";
import * as z from "zod/mini";
import { canonicalAddress, lowerTargetAddress } from "../addresses.js";
import { apiText } from "../api-fields.js";
import type { ResourceBuilder } from "../builder.js";
import { type ConfigOf, keyTable } from "../key-table.js";
import { fixedText, flag, objectOf, text } from "../props.js";
import { defineKind, Resource } from "../resource.js";
import { entryOf } from "./entries.js";
import {
  API_LISTENER_PORT,
  LISTENER_PORT_PROPS,
  LISTENER_PROPS,
  type ListenerPort,
  type ListenerProps,
  lowerListenerPorts,
  renderListener,
} from "./listener.js";
import { inProjectOf } from "./parent.js";
import { checkPortCounts, lowerPorts, PORTS_SCHEMA, type Ports } from "./ports.js";

const KEYS = { text: ["target_address"] } as const;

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

export interface NetworkForwardProps extends ListenerProps<ConfigOf<typeof KEYS>> {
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

const PORT_SCHEMA = objectOf(
  { ...LISTENER_PORT_PROPS, targetPort: PORTS_SCHEMA, snat: flag },
  { listenPort: PORTS_SCHEMA, targetAddress: text },
);

const KIND = defineKind({
  kind: "network-forward",
  scope: "member",
  required: LISTENER_PROPS,
  props: { targetAddress: text, ports: z.array(PORT_SCHEMA), target: fixedText },
  lists: { ports: { ...API_LISTENER_PORT, target_address: apiText, target_port: apiText, snat: flag } },
  without: ["name"],
  keys: keyTable(KEYS),
});

/** Sends what reaches an outside address on to addresses on a bridge or an OVN network. */
export class NetworkForward extends Resource<NetworkForwardProps> {
  declare readonly kind: "network-forward";
  /** Its listen address, as the server spells it. */
  declare readonly name: string;

  constructor(scope: Construct, id: string, props: NetworkForwardProps) {
    super(scope, id, inProjectOf(props?.network, props), KIND);
    this.name = canonicalAddress(props?.listenAddress) ?? this.name;
  }

  protected render(builder: ResourceBuilder, props: NetworkForwardProps): void {
    renderListener(builder, props);
    builder.target = props.target;
    if (props.targetAddress !== undefined) {
      builder.config.set(
        "target_address",
        lowerTargetAddress(builder, props.targetAddress, "targetAddress"),
        "targetAddress",
      );
    }
    if (!props.ports) return;
    const fallback = JSON.stringify(builder.config.get("target_address"));
    builder.spec.ports = lowerListenerPorts(builder, props.ports).map(({ port, field, listen, common }) => {
      const address = lowerTargetAddress(builder, port.targetAddress, `${field}.targetAddress`);
      if (JSON.stringify(address) === fallback) {
        const message = "The server refuses a port whose target is also that of the whole forward.";
        builder.error(`${field}.targetAddress`, message, "Remove one of them.");
      }
      const target = lowerPorts(builder, port.targetPort, `${field}.targetPort`);
      checkPortCounts(builder, listen, target, `${field}.targetPort`);
      return entryOf({ ...common, target_address: address, target_port: target.text, snat: port.snat });
    });
  }
}
