import { splitList } from "@lxdcdk/core/manifest";
import { DEFAULT_PROJECT } from "../../model/address.js";
import { defaults, type Form, namesWithout } from "../form.js";
import { asFlag, asList, asNumber, asNumberOrText, asText, type Keys, oneOf } from "../keys.js";
import type { Reader } from "../reader.js";
import { Code, type Expression, type Props } from "../syntax.js";

const IP = {
  address: "address",
  nat: ["nat", asFlag],
  dhcp: ["dhcp", asFlag],
  dhcpRanges: ["dhcp.ranges", asList()],
  routes: ["routes", asList()],
  gateway: "gateway",
  ovnRanges: ["ovn.ranges", asList()],
} as const;

const TUNNEL = {
  protocol: "protocol",
  local: "local",
  remote: "remote",
  id: ["id", asNumber],
  port: ["port", asNumber],
  group: "group",
  interface: "interface",
  ttl: ["ttl", asNumber],
} as const;

function tunnelOf(config: Keys, prefix: string): Props | undefined {
  const protocol = config.get(`${prefix}protocol`);
  // A cluster may keep the local end for each member.
  const hasBothEnds = config.get(`${prefix}local`) && config.get(`${prefix}remote`);
  return protocol === "vxlan" || (protocol === "gre" && hasBothEnds) ? config.mapped(TUNNEL, prefix) : undefined;
}

export const network: Form = {
  construct: "Network",
  isNoise: ({ live }) => live?.body.managed === false,
  isUnsaid: defaults({ type: "bridge" }),
  props(reader) {
    const { config } = reader;
    const ip = (family: string) => config.take(`${family}.address`, oneOf("none")) ?? config.mapped(IP, `${family}.`);
    const beneath = reader.refTo("network", { project: DEFAULT_PROJECT });
    return {
      type: reader.field("type"),
      ...config.mapped({ uplink: ["network", beneath], parent: ["parent", beneath], vlan: ["vlan", asNumber] }),
      ipv4: ip("ipv4"),
      ipv6: ip("ipv6"),
      dnsDomain: config.take("dns.domain"),
      acls: config.take("security.acls", asList(reader.refTo("network-acl"))),
      tunnels: config.grouped("tunnel", (prefix) => tunnelOf(config, prefix)),
    };
  },
};

const unless = (usual: string) => (text: string) => (text === usual ? undefined : text);

/** A peer stays a name: it needs its network, which may need this ACL. */
function subjectsIn(reader: Reader, list: string): Expression | undefined {
  const subjects = splitList(list).map((subject) => {
    const isSet = subject.startsWith("$");
    const found = isSet ? reader.ref("network-address-set", subject.slice(1)) : reader.ref("network-acl", subject);
    return found instanceof Code ? found : subject;
  });
  return subjects.length === 1 ? subjects[0] : subjects;
}

export const acl: Form = {
  construct: "NetworkAcl",
  props(reader) {
    const subjects = (list: string) => subjectsIn(reader, list);
    const rule = {
      ...{ action: asText, source: subjects, destination: subjects, protocol: asText },
      ...{ source_port: asNumberOrText, destination_port: asNumberOrText },
      ...{ icmp_type: asNumberOrText, icmp_code: asNumberOrText, description: asText, state: unless("enabled") },
    };
    return { ingress: reader.entries("ingress", rule), egress: reader.entries("egress", rule) };
  },
};

export const addressSet: Form = {
  construct: "NetworkAddressSet",
  props: (reader) => ({ addresses: reader.field<string[]>("addresses") }),
};

const LISTEN = { listen_port: asNumberOrText, protocol: unless("tcp") };
const TARGET = { target_address: asText, target_port: asNumberOrText };

export const forward: Form = {
  construct: "NetworkForward",
  nameless: true,
  props: (reader) => ({
    network: reader.parent(),
    listenAddress: reader.address.name,
    target: reader.address.member,
    targetAddress: reader.config.take("target_address"),
    ports: reader.entries("ports", { ...LISTEN, ...TARGET, snat: Boolean, description: asText }),
  }),
};

export const loadBalancer: Form = {
  construct: "NetworkLoadBalancer",
  nameless: true,
  props: (reader) => ({
    network: reader.parent(),
    listenAddress: reader.address.name,
    backends: reader.entries("backends", { name: asText, ...TARGET, description: asText }),
    ports: reader
      .entries("ports", { ...LISTEN, target_backend: (names: string[]) => names, description: asText })
      // Left out, it would mean every backend.
      ?.map((port) => ({ ...port, targetBackend: port.targetBackend ?? [] })),
  }),
};

export const peer: Form = {
  construct: "NetworkPeer",
  isUnsaid: (label, value, { address }) =>
    label === "type" || (label === "target_project" && value === address.project),
  obstacle: ({ before }) =>
    before?.has("target_network") || before?.has("target_integration") ? undefined : "its other side is gone",
  props(reader) {
    const [name, project, through] = (["network", "project", "integration"] as const).map((part) =>
      reader.field(`target_${part}`),
    );
    return {
      network: reader.parent(),
      targetNetwork: name && reader.ref("network", name, { project: project ?? reader.address.project }),
      targetProject: project && reader.ref("project", project),
      targetIntegration: through && reader.ref("network-integration", through),
    };
  },
};

const INTEGRATION = {
  northboundConnection: "northbound_connection",
  southboundConnection: "southbound_connection",
  caCert: "ca_cert",
  clientCert: "client_cert",
  clientKey: "client_key",
  transitPattern: "transit.pattern",
};

export const integration: Form = {
  construct: "NetworkIntegration",
  isUnsaid: defaults({ type: "ovn" }),
  props: (reader) => ({ type: reader.field("type"), ...reader.config.mapped(INTEGRATION, "ovn.") }),
};

export const zone: Form = {
  construct: "NetworkZone",
  obstacle: namesWithout(/\s/),
  props: ({ config }) => ({
    ...config.mapped({ nameservers: ["dns.nameservers", asList()], nat: ["network.nat", asFlag] }),
    peers: config.grouped("peers", (prefix) => config.mapped({ address: "address", key: "key" }, prefix)),
  }),
};

export const zoneRecord: Form = {
  construct: "NetworkZoneRecord",
  obstacle: namesWithout(/\s/),
  props: (reader) => ({
    zone: reader.parent(),
    entries: reader.entries("entries", { type: asText, value: asText, ttl: Number }),
  }),
};
