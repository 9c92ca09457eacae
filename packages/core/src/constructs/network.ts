import type { Construct } from "constructs";
import * as z from "zod/mini";
import { NETWORK_KEYS } from "../catalog/known-keys.js";
import { INTERFACE_NAME, SINGLE_WORD } from "../catalog/names.js";
import { tokenString } from "../synth/tokens.js";
import { isCidr, subnetOf } from "./addresses.js";
import type { ResourceBuilder } from "./builder.js";
import { givenEntries } from "./devices.js";
import { type ConfigOf, keyTable } from "./key-table.js";
import { MEMBER_CONFIG_SCHEMA, type MemberConfigProps, renderMemberConfig } from "./member-config.js";
import { IP_SCHEMA, type IpSettings, renderIp, renderTunnel, TUNNEL_SCHEMA, type Tunnel } from "./network-settings.js";
import { fixedText, recordOf, reference, scalar, text } from "./props.js";
import { type Named, nameOf, type Ref } from "./reference.js";
import { defineKind, type ProjectScopedProps, Resource, type ResourceProps } from "./resource.js";
import { Stack } from "./stack.js";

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

type NetworkConfig = ConfigOf<typeof NETWORK_KEYS>;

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

const KEYS = keyTable(NETWORK_KEYS);

const KIND = defineKind({
  kind: "network",
  scope: "project",
  props: {
    type: fixedText,
    ipv4: IP_SCHEMA,
    ipv6: IP_SCHEMA,
    dnsDomain: text,
    acls: z.array(reference("network-acl")),
    tunnels: recordOf(z.optional(TUNNEL_SCHEMA)),
    parent: reference("network"),
    vlan: scalar,
    uplink: reference("network"),
    memberConfig: MEMBER_CONFIG_SCHEMA,
  },
  names: SINGLE_WORD,
  keys: KEYS,
});

/** A managed network. */
export class Network extends Resource<NetworkProps> implements INetwork {
  /** A network or host interface that the app does not declare, on the server of the stack that `scope` is in. */
  static fromName(scope: Construct, name: string, { project }: ProjectScopedProps = {}): INetwork {
    const of = { kind: "network", name, project: nameOf(project) };
    const path = Stack.of(scope).name;
    const token = (attribute: string, key?: string): string =>
      tokenString({ $token: "attribute", path, attribute, key, of });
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

  get ipv4Cidr(): string {
    const address = this.staticAddress("ipv4.address");
    return address ? subnetOf(address) : this.attribute("ipv4Cidr");
  }

  get ipv6Cidr(): string {
    const address = this.staticAddress("ipv6.address");
    return address ? subnetOf(address) : this.attribute("ipv6Cidr");
  }

  get ipv4Gateway(): string {
    return this.staticAddress("ipv4.address")?.split("/")[0] ?? this.attribute("ipv4Gateway");
  }

  get ipv6Gateway(): string {
    return this.staticAddress("ipv6.address")?.split("/")[0] ?? this.attribute("ipv6Gateway");
  }

  get type(): string {
    return this.attribute("type");
  }

  get managed(): string {
    return this.attribute("managed");
  }

  protected render(builder: ResourceBuilder, props: NetworkProps): void {
    builder.spec.type = props.type;
    renderIp(builder, "ipv4", props.ipv4);
    renderIp(builder, "ipv6", props.ipv6);
    builder.config.setMapped({ dnsDomain: "dns.domain", vlan: "vlan" }, props);
    builder.config.setReference("security.acls", "network-acl", props.acls, "acls");
    // Whatever the project of a network, those beneath it are in the default one.
    builder.config.setReference("parent", "network", props.parent, "parent", { project: "default" });
    builder.config.setReference("network", "network", props.uplink, "uplink", { project: "default" });
    for (const [name, tunnel] of givenEntries(props.tunnels)) renderTunnel(builder, name, tunnel);
    renderMemberConfig(builder, props, KEYS);
    if (props.type === "bridge" || (!props.type && !builder.config.get("network"))) builder.nameRule = INTERFACE_NAME;
  }

  private staticAddress(key: string): string | undefined {
    return this.declared(({ spec }) => {
      const address = spec.config?.[key];
      return typeof address === "string" && isCidr(address) ? address : undefined;
    });
  }
}
