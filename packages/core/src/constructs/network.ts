import type { Construct } from "constructs";
import { CATALOG, INTERFACE_NAME, type NETWORK_KEYS } from "../catalog/index.js";
import { isCidr, subnetOf } from "./addresses.js";
import type { ResourceBuilder } from "./builder.js";
import { defineKind } from "./definition.js";
import { attributesOf } from "./existing.js";
import type { ConfigOf } from "./key-table.js";
import type { MemberConfigProps } from "./member-config.js";
import { MEMBER_CONFIG_SCHEMA, renderMemberConfig } from "./member-config.js";
import type { IpSettings, Tunnel } from "./network-settings.js";
import { checkIp, checkTunnel } from "./network-settings.js";
import { givenEntries } from "./props.js";
import type { Named, Ref } from "./reference.js";
import type { ProjectScopedProps, ResourceProps } from "./resource.js";
import { kindTest, Resource } from "./resource.js";

/** A network, whether or not the app declares it. What only the server knows is a deploy-time value. */
export interface INetwork extends Named<"network"> {
  /** Its IPv4 subnet, such as `10.150.19.0/24`. */
  readonly ipv4Cidr: string;
  /** Its IPv6 subnet. */
  readonly ipv6Cidr: string;
  /** Its own IPv4 address, such as `10.150.19.1`. */
  readonly ipv4Gateway: string;
  /** Its own IPv6 address. */
  readonly ipv6Gateway: string;
  /** Its type, such as `bridge`. */
  readonly type: string;
  /** Whether the server manages it, or it is just an interface of the host. */
  readonly managed: string;
  /** The value that a config key has on the server. */
  configValue(key: string): string;
}

type NetworkConfig = ConfigOf<typeof NETWORK_KEYS, "network">;

export interface NetworkProps
  extends ResourceProps<NetworkConfig>,
    ProjectScopedProps,
    MemberConfigProps<NetworkConfig> {
  /**
   * The type of network.
   * @default "bridge", or "ovn" in a project with its own networks
   */
  readonly type?: "bridge" | "macvlan" | "physical" | "ovn" | "sriov" | (string & {});
  /**
   * Its IPv4 addresses.
   * @default "auto"
   */
  readonly ipv4?: "auto" | "none" | IpSettings;
  /**
   * Its IPv6 addresses.
   * @default "auto"
   */
  readonly ipv6?: "auto" | "none" | IpSettings;
  /**
   * The domain that its instances are named in.
   * @default the server's
   */
  readonly dnsDomain?: string;
  /**
   * The ACLs that apply to the whole network.
   * @default none
   */
  readonly acls?: readonly Ref<"network-acl">[];
  /**
   * A bridge's tunnels to other hosts, by name.
   * @default none
   */
  readonly tunnels?: Readonly<Record<string, Tunnel | undefined>>;
  /**
   * The host interface of a macvlan, physical or SR-IOV network.
   * @default none
   */
  readonly parent?: Ref<"network">;
  /**
   * The VLAN to use on `parent`.
   * @default none
   */
  readonly vlan?: number;
  /**
   * The network through which an OVN network reaches the outside.
   * @default the only one that the project may use
   */
  readonly uplink?: Ref<"network">;
}

const KIND = defineKind(CATALOG.network, {
  props: { memberConfig: MEMBER_CONFIG_SCHEMA },
  nameRuleOf: ({ type, uplink, config }: NetworkProps) =>
    type === "bridge" || !(type || uplink || config?.network) ? INTERFACE_NAME : undefined,
});

/**
 * A managed network.
 * @example
 * new Network(stack, "backbr0", { ipv4: { address: "10.150.20.1/24", nat: true }, ipv6: "none" });
 */
export class Network extends Resource<NetworkProps> implements INetwork {
  static override readonly is = kindTest<Network>(KIND);

  /** A network or host interface that the app does not declare, on the server of the stack that `scope` is in. */
  static fromName(scope: Construct, name: string, { project }: ProjectScopedProps = {}): INetwork {
    const token = attributesOf(scope, "network", name, project);
    return {
      kind: "network",
      name,
      ipv4Cidr: token("ipv4Cidr"),
      ipv6Cidr: token("ipv6Cidr"),
      ipv4Gateway: token("ipv4Gateway"),
      ipv6Gateway: token("ipv6Gateway"),
      type: token("type"),
      managed: token("managed"),
      configValue: (key) => token("config", key),
    };
  }

  declare readonly kind: "network";

  constructor(scope: Construct, id: string, props: NetworkProps = {}) {
    super(scope, id, props, KIND);
  }

  /** Its IPv4 subnet, such as `10.150.19.0/24`. Known at deploy time, unless it is declared. */
  get ipv4Cidr(): string {
    const address = this.staticAddress("ipv4.address");
    return address ? subnetOf(address) : this.attribute("ipv4Cidr");
  }

  /** Its IPv6 subnet. Known at deploy time, unless it is declared. */
  get ipv6Cidr(): string {
    const address = this.staticAddress("ipv6.address");
    return address ? subnetOf(address) : this.attribute("ipv6Cidr");
  }

  /** Its own IPv4 address, such as `10.150.19.1`. Known at deploy time, unless it is declared. */
  get ipv4Gateway(): string {
    return this.staticAddress("ipv4.address")?.split("/")[0] ?? this.attribute("ipv4Gateway");
  }

  /** Its own IPv6 address. Known at deploy time, unless it is declared. */
  get ipv6Gateway(): string {
    return this.staticAddress("ipv6.address")?.split("/")[0] ?? this.attribute("ipv6Gateway");
  }

  /** Its type, such as `bridge`, known at deploy time. */
  get type(): string {
    return this.attribute("type");
  }

  /** Whether the server manages it, known at deploy time. */
  get managed(): string {
    return this.attribute("managed");
  }

  /** Applies one more ACL to the network. */
  addAcl(acl: Ref<"network-acl">): void {
    this.appendTo("acls", acl);
  }

  protected override render(builder: ResourceBuilder, props: NetworkProps): void {
    super.render(builder, props);
    checkIp(builder, "ipv4", props.ipv4);
    checkIp(builder, "ipv6", props.ipv6);
    for (const [name, tunnel] of givenEntries(props.tunnels)) checkTunnel(builder, name, tunnel);
    renderMemberConfig(builder, props);
  }

  private staticAddress(key: string): string | undefined {
    return this.declared(({ spec }) => {
      const address = spec.config?.[key];
      return typeof address === "string" && isCidr(address) ? address : undefined;
    });
  }
}
