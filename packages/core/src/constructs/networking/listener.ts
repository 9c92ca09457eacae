import * as z from "zod/mini";
import type { Text } from "../../manifest/index.js";
import { describeValue } from "../../synth/values.js";
import { canonicalAddress } from "../addresses.js";
import { apiText } from "../api-fields.js";
import type { ResourceBuilder } from "../builder.js";
import { fixedText, reference, type Shape, text } from "../props.js";
import type { Ref } from "../reference.js";
import type { ProjectScopedProps, ResourceProps } from "../resource.js";
import { type LoweredPorts, lowerPorts, type PortRange, type Ports } from "./ports.js";

/** What forwards and load balancers have in common. Their listen address is their name. */
export interface ListenerProps<Config> extends Omit<ResourceProps<Config>, "name">, ProjectScopedProps {
  /** The network that the targets are on. */
  readonly network: Ref<"network">;
  /** The address that takes the traffic. */
  readonly listenAddress: string;
}

export interface ListenerPort {
  /** The ports that take the traffic. */
  readonly listenPort: Ports;
  /**
   * The protocol of the ports.
   * @default "tcp"
   */
  readonly protocol?: "tcp" | "udp";
  /**
   * The description on the server.
   * @default none
   */
  readonly description?: string;
}

export const LISTENER_PROPS: Shape = { network: reference("network"), listenAddress: fixedText };
export const LISTENER_PORT_PROPS: Shape = { protocol: z.enum(["tcp", "udp"]), description: text };
export const API_LISTENER_PORT: Shape = { description: apiText, protocol: apiText, listen_port: apiText };

export function renderListener(builder: ResourceBuilder, { network, listenAddress }: ListenerProps<unknown>): void {
  builder.parent = builder.refer("network", network, "network");
  const address = canonicalAddress(listenAddress);
  if (address === undefined) {
    builder.error("listenAddress", `Expected an IP address, but got ${describeValue(listenAddress)}.`);
  } else if (address === "0.0.0.0" || address === "::") {
    const message = "The server cannot be left to choose the address, since that is what the resource is known by.";
    builder.error("listenAddress", message, "Give a free address.");
  }
}

export interface LoweredPort<Port> {
  readonly port: Port;
  readonly field: string;
  readonly listen: LoweredPorts;
  /** The API's fields that every port has. */
  readonly common: Readonly<Record<string, Text | undefined>>;
}

/** Lowers what all ports have, and reports any that is listened on twice. */
export function lowerListenerPorts<Port extends ListenerPort>(
  builder: ResourceBuilder,
  ports: readonly Port[],
): LoweredPort<Port>[] {
  const taken = { tcp: [] as Claim[], udp: [] as Claim[] };
  const lowered = ports.map((port, index) => {
    const field = `ports.${index}`;
    const { protocol = "tcp" } = port;
    const listen = lowerPorts(builder, port.listenPort, `${field}.listenPort`);
    for (const range of listen.ranges) taken[protocol].push({ range, field: `${field}.listenPort` });
    const description = port.description && builder.text(port.description, `${field}.description`);
    return { port, field, listen, common: { protocol, listen_port: listen.text, description } };
  });
  for (const [protocol, claims] of Object.entries(taken)) reportOverlaps(builder, protocol, claims);
  return lowered;
}

interface Claim {
  readonly range: PortRange;
  readonly field: string;
}

function reportOverlaps(builder: ResourceBuilder, protocol: string, claims: readonly Claim[]): void {
  let highest: Claim | undefined;
  for (const claim of claims.toSorted((one, other) => one.range[0] - other.range[0])) {
    const [first, last] = claim.range;
    if (highest && first <= highest.range[1]) {
      builder.error(claim.field, `The ${protocol} port ${first} is also in ${highest.field}.`);
    }
    if (!highest || last > highest.range[1]) highest = claim;
  }
}
