import { LISTENER_PORT } from "../../catalog/index.js";
import type { Text } from "../../manifest/index.js";
import { describeValue } from "../../synth/values.js";
import { canonicalAddress, familyOf } from "../addresses.js";
import type { ResourceBuilder } from "../builder.js";
import type { Ref } from "../reference.js";
import type { ProjectScopedProps, ResourceProps } from "../resource.js";
import type { NormalizedPorts, PortRange, Ports } from "./ports.js";
import { normalizePorts } from "./ports.js";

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

export function checkListenAddress(builder: ResourceBuilder, listenAddress: string): void {
  const address = canonicalAddress(listenAddress);
  if (address === undefined) {
    builder.error("listenAddress", `Expected an IP address, but got ${describeValue(listenAddress)}.`);
  } else if (address === "0.0.0.0" || address === "::") {
    const message = "The server cannot be left to choose the address, since that is what the resource is known by.";
    builder.error("listenAddress", message, "Give a free address.");
  }
}

/** Where a forward or a load balancer sends traffic. The builder's name is the address that it listens on. */
export function normalizeTargetAddress(builder: ResourceBuilder, given: string, field: string): Text {
  const text = builder.text(given, field);
  if (typeof text !== "string") return text;
  const [family, listenFamily] = [familyOf(text), familyOf(builder.name)];
  if (!family) builder.error(field, `Expected an IP address, but got ${describeValue(text)}.`);
  else if (listenFamily && family !== listenFamily) {
    builder.error(field, `This is an ${family} address, but listenAddress is an ${listenFamily} one.`);
  }
  return canonicalAddress(text) ?? text;
}

export interface NormalizedPort<Port> {
  readonly port: Port;
  readonly field: string;
  readonly listen: NormalizedPorts;
  /** The normalized properties that every port has. */
  readonly common: { readonly [Name in keyof ListenerPort]?: Text };
}

/** Normalizes what all ports have, and reports any that is listened on twice. */
export function normalizeListenerPorts<Port extends ListenerPort>(
  builder: ResourceBuilder,
  ports: readonly Port[],
): NormalizedPort<Port>[] {
  const taken = { tcp: [] as UsedRange[], udp: [] as UsedRange[] };
  const normalized = ports.map((port, index) => {
    const field = `ports.${index}`;
    const { protocol = LISTENER_PORT.protocol.default } = port;
    const listen = normalizePorts(builder, port.listenPort, `${field}.listenPort`);
    for (const range of listen.ranges) taken[protocol].push({ range, field: `${field}.listenPort` });
    const description = port.description && builder.text(port.description, `${field}.description`);
    return { port, field, listen, common: { protocol, listenPort: listen.text, description } };
  });
  for (const [protocol, used] of Object.entries(taken)) reportOverlaps(builder, protocol, used);
  return normalized;
}

interface UsedRange {
  readonly range: PortRange;
  readonly field: string;
}

function reportOverlaps(builder: ResourceBuilder, protocol: string, used: readonly UsedRange[]): void {
  let highest: UsedRange | undefined;
  for (const current of used.toSorted((one, other) => one.range[0] - other.range[0])) {
    const [first, last] = current.range;
    if (highest && first <= highest.range[1]) {
      builder.error(current.field, `The ${protocol} port ${first} is also in ${highest.field}.`);
    }
    if (!highest || last > highest.range[1]) highest = current;
  }
}
