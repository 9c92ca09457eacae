import type { Construct } from "constructs";
import { SINGLE_WORD } from "../../catalog/names.js";
import type { ResourceBuilder } from "../builder.js";
import { type ConfigOf, keyTable } from "../key-table.js";
import { fixedText, shapeOf, text } from "../props.js";
import { defineKind, Resource, type ResourceProps } from "../resource.js";

const MAPPING = {
  northboundConnection: "ovn.northbound_connection",
  southboundConnection: "ovn.southbound_connection",
  caCert: "ovn.ca_cert",
  clientCert: "ovn.client_cert",
  clientKey: "ovn.client_key",
  transitPattern: "ovn.transit.pattern",
} as const;

type Keys = { readonly text: readonly (typeof MAPPING)[keyof typeof MAPPING][] };

export interface NetworkIntegrationProps extends ResourceProps<ConfigOf<Keys>> {
  /**
   * The type of integration.
   * @default "ovn"
   */
  readonly type?: "ovn" | (string & {});
  /**
   * Where the interconnection's northbound database is, such as `"tcp:192.0.2.12:6645"`.
   * @default none
   */
  readonly northboundConnection?: string;
  /**
   * Where its southbound database is.
   * @default none
   */
  readonly southboundConnection?: string;
  /**
   * The certificate of the databases' authority, in PEM.
   * @default none
   */
  readonly caCert?: string;
  /**
   * The certificate to show the databases, in PEM.
   * @default none
   */
  readonly clientCert?: string;
  /**
   * The key of `clientCert`. Give it as a `Secret`.
   * @default none
   */
  readonly clientKey?: string;
  /**
   * The template for the names of transit switches.
   * @default the server's
   */
  readonly transitPattern?: string;
}

const KIND = defineKind({
  kind: "network-integration",
  scope: "server",
  props: { type: fixedText, ...shapeOf(MAPPING, text) },
  names: SINGLE_WORD,
  keys: keyTable({ text: Object.values(MAPPING) }),
});

/** An OVN interconnection, through which peers reach the networks of other deployments. Only Incus has them. */
export class NetworkIntegration extends Resource<NetworkIntegrationProps> {
  declare readonly kind: "network-integration";

  constructor(scope: Construct, id: string, props: NetworkIntegrationProps = {}) {
    super(scope, id, props, KIND);
  }

  protected render(builder: ResourceBuilder, props: NetworkIntegrationProps): void {
    builder.spec.type = props.type ?? "ovn";
    builder.config.setMapped(MAPPING, props);
  }
}
