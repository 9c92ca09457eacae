import type { Construct } from "constructs";
import * as z from "zod/mini";
import { SINGLE_WORD } from "../../catalog/names.js";
import { apiText } from "../api-fields.js";
import type { ResourceBuilder } from "../builder.js";
import { fixedText, objectOf, reference, satisfying, text } from "../props.js";
import type { Ref } from "../reference.js";
import { defineKind, type ProjectScopedProps, Resource, type ResourceProps } from "../resource.js";
import { entryOf, reportRepeats } from "./entries.js";
import { inProjectOf } from "./parent.js";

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

const ttl = satisfying("a whole number of seconds", (value) => Number.isSafeInteger(value) && Number(value) >= 0);

const KIND = defineKind({
  kind: "network-zone-record",
  scope: "project",
  required: { zone: reference("network-zone") },
  props: { entries: z.array(objectOf({ ttl }, { type: fixedText, value: text })) },
  lists: { entries: { type: apiText, ttl, value: apiText } },
  names: SINGLE_WORD,
});

/** A name in a zone, such as `www`, or `@` for the zone itself. */
export class NetworkZoneRecord extends Resource<NetworkZoneRecordProps> {
  declare readonly kind: "network-zone-record";

  constructor(scope: Construct, id: string, props: NetworkZoneRecordProps) {
    super(scope, id, inProjectOf(props?.zone, props), KIND);
  }

  protected render(builder: ResourceBuilder, { zone, entries }: NetworkZoneRecordProps): void {
    builder.parent = builder.refer("network-zone", zone, "zone");
    builder.spec.entries = entries?.map(({ type, value, ttl }, index) =>
      entryOf({ type, ttl, value: builder.text(value, `entries.${index}.value`) }),
    );
    reportRepeats(builder, entries?.map(({ type, value }) => [type, value]) ?? [], (index) => `entries.${index}`);
  }
}
