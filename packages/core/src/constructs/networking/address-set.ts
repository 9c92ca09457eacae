import type { Construct } from "constructs";
import * as z from "zod/mini";
import { describeValue } from "../../tokens/resolve.js";
import { HOST_NAME } from "../../validation/names.js";
import { text } from "../../validation/props.js";
import type { Draft } from "../draft.js";
import { defineKind, type ProjectScopedProps, Resource, type ResourceProps } from "../resource.js";
import { isAddressOrBlock } from "./addresses.js";
import { reportRepeats } from "./entries.js";

export interface NetworkAddressSetProps extends ResourceProps, ProjectScopedProps {
  /**
   * Addresses, subnets, and ranges such as `"10.0.0.1-10.0.0.9"`.
   * @default none
   */
  readonly addresses?: readonly string[];
}

const KIND = defineKind({
  kind: "network-address-set",
  scope: "project",
  props: { addresses: z.array(text) },
  names: HOST_NAME,
});

/** Addresses under one name, for the rules of ACLs. Only newer Incus has them. */
export class NetworkAddressSet extends Resource<NetworkAddressSetProps> {
  declare readonly kind: "network-address-set";

  constructor(scope: Construct, id: string, props: NetworkAddressSetProps = {}) {
    super(scope, id, props, KIND);
  }

  protected render(draft: Draft, props: NetworkAddressSetProps): void {
    const fieldAt = (index: number): string => `addresses.${index}`;
    const addresses = props.addresses?.map((given, index) => {
      const address = draft.text(given.trim(), fieldAt(index));
      if (typeof address === "string" && !isAddressOrBlock(address)) {
        draft.error(fieldAt(index), `Expected an address, subnet or range, but got ${describeValue(address)}.`);
      }
      return address;
    });
    reportRepeats(draft, addresses ?? [], fieldAt);
    draft.spec.addresses = addresses;
  }
}
