import type { Construct } from "constructs";
import { CATALOG } from "../../catalog/index.js";
import { describeValue } from "../../synth/values.js";
import { isAddressOrBlock } from "../addresses.js";
import type { ResourceBuilder } from "../builder.js";
import { defineKind } from "../definition.js";
import { existing, type FromNameOptions, type IResource } from "../existing.js";
import type { ProjectScopedProps, ResourceProps } from "../resource.js";
import { kindTest, Resource } from "../resource.js";

export interface NetworkAddressSetProps extends ResourceProps, ProjectScopedProps {
  /**
   * Addresses, subnets, and ranges such as `"10.0.0.1-10.0.0.9"`.
   * @default none
   */
  readonly addresses?: readonly string[];
}

const KIND = defineKind(CATALOG["network-address-set"]);

/**
 * Addresses under one name, for the rules of ACLs. Only newer Incus has them.
 * @example
 * const office = new NetworkAddressSet(stack, "office", { addresses: ["192.0.2.0/24"] });
 * new NetworkAcl(stack, "from-office", { ingress: [{ action: "allow", source: office }] });
 */
export class NetworkAddressSet extends Resource<NetworkAddressSetProps> {
  static override readonly is = kindTest<NetworkAddressSet>(KIND);

  /** An address set that the app does not declare. */
  static fromName(scope: Construct, name: string, options?: FromNameOptions): IResource<"network-address-set"> {
    return existing(scope, "network-address-set", name, options);
  }

  declare readonly kind: "network-address-set";

  constructor(scope: Construct, id: string, props: NetworkAddressSetProps = {}) {
    super(scope, id, props, KIND);
  }

  protected override render(builder: ResourceBuilder, props: NetworkAddressSetProps): void {
    const fieldAt = (index: number): string => `addresses.${index}`;
    const addresses = props.addresses?.map((given, index) => {
      const address = builder.text(given.trim(), fieldAt(index));
      if (typeof address === "string" && !isAddressOrBlock(address)) {
        builder.error(fieldAt(index), `Expected an address, subnet or range, but got ${describeValue(address)}.`);
      }
      return address;
    });
    builder.reportRepeats(addresses ?? [], fieldAt);
    builder.spec.addresses = addresses;
  }
}
