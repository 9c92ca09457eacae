import type { Construct } from "constructs";
import { CATALOG, type ZONE_KEYS } from "../../catalog/index.js";
import type { ResourceBuilder } from "../builder.js";
import { defineKind } from "../definition.js";
import { existing, type FromNameOptions, type IResource } from "../existing.js";
import type { ConfigOf } from "../key-table.js";
import { givenEntries } from "../props.js";
import type { ProjectScopedProps, ResourceProps } from "../resource.js";
import { kindTest, Resource } from "../resource.js";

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

export interface NetworkZoneProps extends ResourceProps<ConfigOf<typeof ZONE_KEYS, "zone">>, ProjectScopedProps {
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

const KIND = defineKind(CATALOG["network-zone"]);

/**
 * A DNS zone, whose name is its domain. The instances of the networks that use it get records in it.
 * @example
 * new NetworkZone(stack, "zone", { name: "shop.example.net", nameservers: ["ns1.example.net"] });
 */
export class NetworkZone extends Resource<NetworkZoneProps> {
  static override readonly is = kindTest<NetworkZone>(KIND);

  /** A zone that the app does not declare. */
  static fromName(scope: Construct, name: string, options?: FromNameOptions): IResource<"network-zone"> {
    return existing(scope, "network-zone", name, options);
  }

  declare readonly kind: "network-zone";

  constructor(scope: Construct, id: string, props: NetworkZoneProps = {}) {
    super(scope, id, props, KIND);
  }

  protected override render(builder: ResourceBuilder, props: NetworkZoneProps): void {
    super.render(builder, props);
    for (const [name] of givenEntries(props.peers)) {
      if (!/^[^.]+$/.test(name)) builder.error(`peers.${name}`, "A peer's name cannot be empty or hold a dot.");
    }
  }
}
