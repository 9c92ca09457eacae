import type { Construct } from "constructs";
import { BACKEND, CATALOG, type LOAD_BALANCER_KEYS, LOAD_BALANCER_PORT } from "../../catalog/index.js";
import { didYouMean } from "../../manifest/suggest.js";
import { describeValue } from "../../synth/values.js";
import { canonicalAddress } from "../addresses.js";
import { apiText } from "../api-fields.js";
import type { ResourceBuilder } from "../builder.js";
import { defineKind } from "../definition.js";
import type { ConfigOf } from "../key-table.js";
import { entryOf } from "../properties.js";
import { kindTest, Resource } from "../resource.js";
import type { ListenerPort, ListenerProps } from "./listener.js";
import { checkListenAddress, normalizeListenerPorts, normalizeTargetAddress } from "./listener.js";
import type { NormalizedPorts, Ports } from "./ports.js";
import { checkPortCounts, normalizePorts } from "./ports.js";

/** One of the targets that share a load balancer's traffic. */
export interface LoadBalancerBackend {
  /** What ports call it. */
  readonly name: string;
  /** Its address on the network, such as an instance's `ipv4Address`. */
  readonly targetAddress: string;
  /**
   * One port for all the traffic, or one for each listen port.
   * @default the listen port
   */
  readonly targetPort?: Ports;
  /**
   * The description on the server.
   * @default none
   */
  readonly description?: string;
}

/** Ports of a load balancer, and the backends that serve them. */
export interface LoadBalancerPort extends ListenerPort {
  /**
   * The names of the backends.
   * @default all of them
   */
  readonly targetBackend?: readonly string[];
}

export interface NetworkLoadBalancerProps extends ListenerProps<ConfigOf<typeof LOAD_BALANCER_KEYS, "load-balancer">> {
  /**
   * The targets that share the traffic.
   * @default none
   */
  readonly backends?: readonly LoadBalancerBackend[];
  /**
   * The ports that take the traffic.
   * @default none
   */
  readonly ports?: readonly LoadBalancerPort[];
}

const KIND = defineKind(CATALOG["network-load-balancer"], { untypedEntryFields: { ports: { target_pool: apiText } } });

/**
 * Shares what reaches an outside address among addresses on an OVN network.
 * @example
 * new NetworkLoadBalancer(stack, "https", {
 *   network: "ovn0",
 *   listenAddress: "192.0.2.10",
 *   backends: [{ name: "web", targetAddress: web.ipv4Address }],
 *   ports: [{ listenPort: 443 }],
 * });
 */
export class NetworkLoadBalancer extends Resource<NetworkLoadBalancerProps> {
  static override readonly is = kindTest<NetworkLoadBalancer>(KIND);

  declare readonly kind: "network-load-balancer";
  /** Its listen address, as the server spells it. */
  declare readonly name: string;

  constructor(scope: Construct, id: string, props: NetworkLoadBalancerProps) {
    super(scope, id, props, KIND);
    this.name = canonicalAddress(props?.listenAddress) ?? this.name;
  }

  /** Listens on more ports. */
  addPort(port: LoadBalancerPort): void {
    this.appendTo("ports", port);
  }

  /** Adds a backend, which also serves each port that names none. */
  addBackend(backend: LoadBalancerBackend): void {
    this.appendTo("backends", backend);
  }

  protected override render(builder: ResourceBuilder, props: NetworkLoadBalancerProps): void {
    checkListenAddress(builder, props.listenAddress);
    const targets = renderBackends(builder, props.backends);
    if (!props.ports) return;
    builder.spec.ports = normalizeListenerPorts(builder, props.ports).map(({ port, field, listen, common }) => {
      const names = port.targetBackend ?? [...targets.keys()];
      for (const name of names) {
        const target = targets.get(name);
        if (target) checkPortCounts(builder, listen, target, `${field}.listenPort`);
        else {
          const message = `There is no backend called ${describeValue(name)}.`;
          builder.error(`${field}.targetBackend`, message, didYouMean(name, targets.keys()));
        }
      }
      return entryOf(LOAD_BALANCER_PORT, { ...common, targetBackend: names.length > 0 ? names : undefined });
    });
  }
}

/** Gives the target ports of each backend, by its name. */
function renderBackends(
  builder: ResourceBuilder,
  backends: NetworkLoadBalancerProps["backends"],
): Map<string, NormalizedPorts> {
  const targets = new Map<string, NormalizedPorts>();
  builder.spec.backends = backends?.map(({ name, targetAddress, targetPort, description }, index) => {
    const field = `backends.${index}`;
    if (/\s/.test(name)) builder.error(`${field}.name`, "A backend's name cannot hold spaces.");
    const ports = normalizePorts(builder, targetPort, `${field}.targetPort`);
    targets.set(name, ports);
    return entryOf(BACKEND, {
      name,
      targetAddress: normalizeTargetAddress(builder, targetAddress, `${field}.targetAddress`),
      targetPort: ports.text,
      description: description && builder.text(description, `${field}.description`),
    });
  });
  builder.reportRepeats(backends?.map(({ name }) => name) ?? [], (index) => `backends.${index}.name`);
  return targets;
}
