import type { Construct } from "constructs";
import { CATALOG, type INTEGRATION_KEYS } from "../../catalog/index.js";
import { defineKind } from "../definition.js";
import { existing, type IResource } from "../existing.js";
import type { ConfigOf } from "../key-table.js";
import type { ResourceProps } from "../resource.js";
import { kindTest, Resource } from "../resource.js";

export interface NetworkIntegrationProps extends ResourceProps<ConfigOf<typeof INTEGRATION_KEYS, "integration">> {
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

const KIND = defineKind(CATALOG["network-integration"]);

/**
 * An OVN interconnection, through which peers reach the networks of other deployments. Only Incus has them.
 * @example
 * new NetworkIntegration(stack, "region", {
 *   northboundConnection: "tcp:192.0.2.12:6645",
 *   southboundConnection: "tcp:192.0.2.12:6646",
 * });
 */
export class NetworkIntegration extends Resource<NetworkIntegrationProps> {
  static override readonly is = kindTest<NetworkIntegration>(KIND);

  /** An integration that the app does not declare. */
  static fromName(scope: Construct, name: string): IResource<"network-integration"> {
    return existing(scope, "network-integration", name);
  }

  declare readonly kind: "network-integration";

  constructor(scope: Construct, id: string, props: NetworkIntegrationProps = {}) {
    super(scope, id, props, KIND);
  }
}
