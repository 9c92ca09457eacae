import type { Construct } from "constructs";
import * as z from "zod/mini";
import { SINGLE_WORD } from "../../catalog/names.js";
import type { ResourceBuilder } from "../builder.js";
import { givenEntries } from "../devices.js";
import { type ConfigOf, keyTable } from "../key-table.js";
import { flag, objectOf, recordOf, text } from "../props.js";
import { defineKind, type ProjectScopedProps, Resource, type ResourceProps } from "../resource.js";

const KEYS = { boolean: ["network.nat"], text: ["dns.contact", "dns.nameservers"] } as const;

/** A DNS server that may transfer a zone. It must meet each condition that is given. */
export interface ZonePeer {
  /**
   * The address that it asks from.
   * @default any
   */
  readonly address?: string;
  /**
   * The TSIG key that it signs with. Give it as a `Secret`.
   * @default none
   */
  readonly key?: string;
}

export interface NetworkZoneProps extends ResourceProps<ConfigOf<typeof KEYS>>, ProjectScopedProps {
  /**
   * The names in the zone's NS records.
   * @default none
   */
  readonly nameservers?: readonly string[];
  /**
   * Also give records to addresses that are behind NAT.
   * @default true
   */
  readonly nat?: boolean;
  /**
   * The DNS servers that may transfer the zone, by name.
   * @default none
   */
  readonly peers?: Readonly<Record<string, ZonePeer | undefined>>;
}

const KIND = defineKind({
  kind: "network-zone",
  scope: "project",
  props: { nameservers: z.array(text), nat: flag, peers: recordOf(z.optional(objectOf({ address: text, key: text }))) },
  names: SINGLE_WORD,
  keys: keyTable(KEYS),
});

/** A DNS zone, whose name is its domain. The instances of the networks that use it get records in it. */
export class NetworkZone extends Resource<NetworkZoneProps> {
  declare readonly kind: "network-zone";

  constructor(scope: Construct, id: string, props: NetworkZoneProps = {}) {
    super(scope, id, props, KIND);
  }

  protected render(builder: ResourceBuilder, props: NetworkZoneProps): void {
    builder.config.setMapped({ nameservers: "dns.nameservers", nat: "network.nat" }, props);
    for (const [name, peer] of givenEntries(props.peers)) {
      if (!/^[^.]+$/.test(name)) builder.error(`peers.${name}`, "A peer's name cannot be empty or hold a dot.");
      builder.config.setAll(peer, `peers.${name}`, `peers.${name}.`);
    }
  }
}
