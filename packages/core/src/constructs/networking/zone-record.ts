import type { Construct } from "constructs";
import { CATALOG } from "../../catalog/index.js";
import type { ResourceBuilder } from "../builder.js";
import { defineKind } from "../definition.js";
import type { Ref } from "../reference.js";
import type { ProjectScopedProps, ResourceProps } from "../resource.js";
import { kindTest, Resource } from "../resource.js";

/** One answer for a record's name. */
export interface ZoneRecordEntry {
  /** The DNS type. */
  readonly type: "A" | "AAAA" | "CNAME" | "MX" | "SRV" | "TXT" | (string & {});
  /** The data as a zone file has it, such as an instance's `ipv4Address` or `"10 mail.example.net."`. */
  readonly value: string;
  /**
   * How many seconds it may be cached.
   * @default 300
   */
  readonly ttl?: number;
}

export interface NetworkZoneRecordProps extends ResourceProps, ProjectScopedProps {
  /** The zone that it is in. */
  readonly zone: Ref<"network-zone">;
  /**
   * The answers for its name.
   * @default none
   */
  readonly entries?: readonly ZoneRecordEntry[];
}

const KIND = defineKind(CATALOG["network-zone-record"]);

/**
 * A name in a zone, such as `www`, or `@` for the zone itself.
 * @example
 * new NetworkZoneRecord(stack, "www", { zone: "shop.example.net", entries: [{ type: "A", value: web.ipv4Address }] });
 */
export class NetworkZoneRecord extends Resource<NetworkZoneRecordProps> {
  static override readonly is = kindTest<NetworkZoneRecord>(KIND);

  declare readonly kind: "network-zone-record";

  constructor(scope: Construct, id: string, props: NetworkZoneRecordProps) {
    super(scope, id, props, KIND);
  }

  protected override render(builder: ResourceBuilder, props: NetworkZoneRecordProps): void {
    super.render(builder, props);
    builder.reportRepeats(props.entries?.map(({ type, value }) => [type, value]) ?? [], (index) => `entries.${index}`);
  }
}
