import { ACL_RULE, HOST_NAME } from "../../catalog/index.js";
import type { Text, Value } from "../../manifest/index.js";
import { splitList } from "../../manifest/index.js";
import { hasToken } from "../../synth/tokens.js";
import { describeValue } from "../../synth/values.js";
import { isAddressOrBlock } from "../addresses.js";
import type { ResourceBuilder } from "../builder.js";
import { entryOf } from "../properties.js";
import type { Named } from "../reference.js";
import type { INetworkPeer } from "./peer.js";
import type { Ports } from "./ports.js";
import { normalizePorts } from "./ports.js";

/**
 * An address, subnet or range; an address set or `"$name"`. On OVN networks also `"@external"` and its opposite,
 * an ACL or its name, which stands for the NICs that have it, and a peer or `"@network/peer"`.
 */
export type AclSubject = string | Named<"network-acl"> | Named<"network-address-set"> | INetworkPeer;

/** What to do with the traffic that fits all of the rule's conditions. */
export interface AclRule {
  /** `"reject"` tells the sender and `"drop"` does not. `"allow-stateless"` is for OVN networks on Incus. */
  readonly action: "allow" | "allow-stateless" | "reject" | "drop";
  /**
   * Where the traffic comes from.
   * @default anywhere
   */
  readonly source?: AclSubject | readonly AclSubject[];
  /**
   * Where the traffic goes.
   * @default anywhere
   */
  readonly destination?: AclSubject | readonly AclSubject[];
  /**
   * The protocol of the traffic.
   * @default any
   */
  readonly protocol?: "tcp" | "udp" | "icmp4" | "icmp6";
  /**
   * The TCP or UDP ports that it comes from.
   * @default any
   */
  readonly sourcePort?: Ports;
  /**
   * The TCP or UDP ports that it goes to.
   * @default any
   */
  readonly destinationPort?: Ports;
  /**
   * The type of ICMP message.
   * @default any
   */
  readonly icmpType?: number | string;
  /**
   * The code of the ICMP message.
   * @default any
   */
  readonly icmpCode?: number | string;
  /**
   * The description on the server.
   * @default none
   */
  readonly description?: string;
  /**
   * Whether the rule is in force, and whether what fits it is logged.
   * @default "enabled"
   */
  readonly state?: "enabled" | "disabled" | "logged";
}

/** The protocols with which each condition has a meaning. */
const PROTOCOLS = [
  ["sourcePort", ["tcp", "udp"]],
  ["destinationPort", ["tcp", "udp"]],
  ["icmpType", ["icmp4", "icmp6"]],
  ["icmpCode", ["icmp4", "icmp6"]],
] as const;

export function normalizeRule(
  builder: ResourceBuilder,
  rule: AclRule,
  direction: "ingress" | "egress",
  index: number,
): Value {
  const field = `${direction}.${index}`;
  for (const [condition, protocols] of PROTOCOLS) {
    if (rule[condition] === undefined || protocols.some((protocol) => protocol === rule.protocol)) continue;
    builder.error(`${field}.${condition}`, `This needs the protocol "${protocols.join('" or "')}".`);
  }
  return entryOf(ACL_RULE, {
    action: rule.action,
    source: normalizeSubjects(builder, rule.source, `${field}.source`, direction === "ingress"),
    destination: normalizeSubjects(builder, rule.destination, `${field}.destination`, direction === "egress"),
    protocol: rule.protocol,
    sourcePort: normalizePorts(builder, rule.sourcePort, `${field}.sourcePort`).text,
    destinationPort: normalizePorts(builder, rule.destinationPort, `${field}.destinationPort`).text,
    icmpType: rule.icmpType?.toString(),
    icmpCode: rule.icmpCode?.toString(),
    description: rule.description && builder.text(rule.description, `${field}.description`),
    state: rule.state,
  });
}

/** `isFarSide`: the subjects are the other end of the traffic, which alone may be given by name. */
function normalizeSubjects(
  builder: ResourceBuilder,
  given: AclRule["source"],
  field: string,
  isFarSide: boolean,
): Text | undefined {
  if (given === undefined) return undefined;
  const items = [given]
    .flat()
    .flatMap((one) => (typeof one === "string" ? splitList(one) : spell(builder, one, field)));
  if (items.length === 0) {
    builder.error(
      field,
      "The server would take an empty list to mean every address.",
      "Leave out the rule, or this property.",
    );
  }
  for (const item of items) {
    if (hasToken(item) || isAddressOrBlock(item) || /^\$./.test(item)) continue;
    // An ACL that is given by name is not recorded as a dependency, since ACLs may name each other. The plan orders them.
    if (!HOST_NAME.pattern.test(item) && !/^([@#](in|ex)ternal|@[^/]+\/[^/]+)$/.test(item)) {
      const expected = 'an address, subnet or range, an ACL, "$set", "@internal", "@external" or "@network/peer"';
      builder.error(field, `Expected ${expected}, but got ${describeValue(item)}.`);
      continue;
    }
    if (isFarSide) continue;
    builder.error(field, `"${item}" can only be the source of an ingress rule or the destination of an egress rule.`);
  }
  return builder.text(items.join(","), field);
}

function spell(builder: ResourceBuilder, named: Exclude<AclSubject, string>, field: string): string {
  if (named.kind === "network-peer") {
    return `@${named.network}/${builder.refer(named.kind, named, field, { parent: named.network })}`;
  }
  return (named.kind === "network-address-set" ? "$" : "") + builder.refer(named.kind, named, field);
}
