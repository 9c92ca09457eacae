import type { Construct } from "constructs";
import * as z from "zod/mini";
import { didYouMean } from "../../synth/suggest.js";
import { describeValue } from "../../synth/values.js";
import { canonicalAddress, lowerTargetAddress } from "../addresses.js";
import { apiText } from "../api-fields.js";
import type { ResourceBuilder } from "../builder.js";
import { type ConfigOf, keyTable } from "../key-table.js";
import { fixedText, objectOf, text } from "../props.js";
import { defineKind, Resource } from "../resource.js";
import { entryOf, reportRepeats } from "./entries.js";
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
import { checkPortCounts, type LoweredPorts, lowerPorts, PORTS_SCHEMA, type Ports } from "./ports.js";

const KEYS = {
  boolean: ["healthcheck"],
  integer: ["healthcheck.failure_count", "healthcheck.interval", "healthcheck.success_count", "healthcheck.timeout"],
} as const;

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

export interface NetworkLoadBalancerProps extends ListenerProps<ConfigOf<typeof KEYS>> {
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

const BACKEND_SCHEMA = objectOf(
  { targetPort: PORTS_SCHEMA, description: text },
  { name: fixedText, targetAddress: text },
);
const PORT_SCHEMA = objectOf(
  { ...LISTENER_PORT_PROPS, targetBackend: z.array(fixedText) },
  { listenPort: PORTS_SCHEMA },
);

const KIND = defineKind({
  kind: "network-load-balancer",
  scope: "project",
  required: LISTENER_PROPS,
  props: { backends: z.array(BACKEND_SCHEMA), ports: z.array(PORT_SCHEMA) },
  lists: {
    backends: { name: apiText, description: apiText, target_address: apiText, target_port: apiText },
    ports: { ...API_LISTENER_PORT, target_backend: z.array(apiText), target_pool: apiText },
  },
  without: ["name"],
  keys: keyTable(KEYS),
});

/** Shares what reaches an outside address among addresses on an OVN network. */
export class NetworkLoadBalancer extends Resource<NetworkLoadBalancerProps> {
  declare readonly kind: "network-load-balancer";
  /** Its listen address, as the server spells it. */
  declare readonly name: string;

  constructor(scope: Construct, id: string, props: NetworkLoadBalancerProps) {
    super(scope, id, inProjectOf(props?.network, props), KIND);
    this.name = canonicalAddress(props?.listenAddress) ?? this.name;
  }

  protected render(builder: ResourceBuilder, props: NetworkLoadBalancerProps): void {
    renderListener(builder, props);
    const targets = renderBackends(builder, props.backends);
    if (!props.ports) return;
    builder.spec.ports = lowerListenerPorts(builder, props.ports).map(({ port, field, listen, common }) => {
      const names = port.targetBackend ?? [...targets.keys()];
      for (const name of names) {
        const target = targets.get(name);
        if (target) checkPortCounts(builder, listen, target, `${field}.listenPort`);
        else {
          const message = `There is no backend called ${describeValue(name)}.`;
          builder.error(`${field}.targetBackend`, message, didYouMean(name, targets.keys()));
        }
      }
      return entryOf({ ...common, target_backend: names.length > 0 ? names : undefined });
    });
  }
}

/** Gives the target ports of each backend, by its name. */
function renderBackends(
  builder: ResourceBuilder,
  backends: NetworkLoadBalancerProps["backends"],
): Map<string, LoweredPorts> {
  const targets = new Map<string, LoweredPorts>();
  builder.spec.backends = backends?.map(({ name, targetAddress, targetPort, description }, index) => {
    const field = `backends.${index}`;
    if (/\s/.test(name)) builder.error(`${field}.name`, "A backend's name cannot hold spaces.");
    const ports = lowerPorts(builder, targetPort, `${field}.targetPort`);
    targets.set(name, ports);
    return entryOf({
      name,
      target_address: lowerTargetAddress(builder, targetAddress, `${field}.targetAddress`),
      target_port: ports.text,
      description: description && builder.text(description, `${field}.description`),
    });
  });
  reportRepeats(builder, backends?.map(({ name }) => name) ?? [], (index) => `backends.${index}.name`);
  return targets;
}
