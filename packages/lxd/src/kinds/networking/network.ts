import { CATALOG } from "@lxdcdk/core/catalog";
import { type AttributeToken, splitList } from "@lxdcdk/core/manifest";
import { DEFAULT_PROJECT } from "../../model/address.js";
import { groupBy, oncePer } from "../../model/collections.js";
import { configField, type FieldId, type Fields, idOf, labelOf, textAt, withoutMember } from "../../model/fields.js";
import { membersOf } from "../../provider/cluster/members.js";
import { perMember } from "../../provider/cluster/per-member.js";
import { type Proposals, refuse } from "../../provider/proposal.js";
import { type Graph, isNew, type Resource, titleOf, titlesOf } from "../../provider/resource.js";
import { restKind } from "../../provider/rest.js";
import { FAMILIES, moveUsersToNewSubnet, subnetField } from "./subnets.js";
import { retryingVanishedInterfaces } from "./vanishing.js";

const CHOSEN_BY_AUTO = [...FAMILIES.map(subnetField), configField("fan.underlay_subnet")];

const CHOSEN = ["type", ...CHOSEN_BY_AUTO, configField("network"), configField("parent")];

const MEMBER_KEYS = /^(parent|bridge\.external_interfaces|bgp\.ipv[46]\.nexthop|acceleration\.parent)$/;

const EXCLUSIVE_KEYS = /^(bridge\.external_interfaces|tunnel\.(id|remote|group)|fan\.overlay_subnet|dns\.zone\..+)$/;

const standalone = restKind(CATALOG.network, {
  fixed: ["type"],
  impacts: [
    ["interrupt", ["ipv?.address"], "instances keep their old addresses until their leases end"],
    ["interrupt", ["bridge.*", "tunnel.*", "fan.*", "parent", "network", "vlan", "mtu", "gvrp"]],
    ["live", ["ipv4.*", "ipv6.*", "dns.*", "security.*", "bgp.*", "ovn.*", "maas.*", "raw.dnsmasq"]],
  ],
  schema: {
    // An OVN network that has no MTU is given one at every write.
    serverChooses: (id, live) =>
      CHOSEN.includes(withoutMember(id)) || (id === configField("bridge.mtu") && live?.get("type") === "ovn"),
    // Sending `auto` again would pick a new subnet.
    storedAs: (id, wanted, actual) => wanted === "auto" && actual !== "none" && CHOSEN_BY_AUTO.includes(id),
  },
  review: {
    desired: [refuseHostInterface, refuseRename],
    final: [takeGateways, moveUsersToNewSubnet],
    claims: exclusiveValuesOf,
  },
  attributes: {
    read(token, { body, fields }) {
      if (token.attribute === "managed") return { value: body.managed === true };
      const text = textAt(fields, fieldBehind(token));
      if (text === undefined || (text === "none" && token.attribute !== "config")) {
        return { missing: `has no ${token.key ?? token.attribute}` };
      }
      return { value: token.attribute.endsWith("Gateway") ? text.replace(/\/.*/, "") : text };
    },
    mayChange: (token, resource) => isNew(resource) || resource.edits.some(({ id }) => id === fieldBehind(token)),
    locators: ({ before }) => FAMILIES.flatMap((family) => textAt(before, subnetField(family))?.split("/")[0] ?? []),
  },
});

export const network = retryingVanishedInterfaces(
  perMember(standalone, {
    hasMemberKeys: ({ type }, project) => (type ? type !== "ovn" : project === DEFAULT_PROJECT),
    // No extension tells that Incus keeps a tunnel's end for each member, but `disk_wwn` came in the same releases.
    isMemberKey: (key, { graph }) =>
      MEMBER_KEYS.test(key) ||
      (/^tunnel\.[^.]+\.(local|interface)$/.test(key) && graph.server.extensions.has("disk_wwn")),
  }),
);

function fieldBehind({ attribute, key = "" }: AttributeToken): FieldId {
  if (attribute === "config") return configField(key);
  return /^ipv[46]/.test(attribute) ? subnetField(attribute.slice(0, 4)) : idOf([attribute]);
}

/** The type that a network has, or that the server will give it. */
export function typeOfNetwork({ address }: Resource, fields: Fields | undefined): string {
  return textAt(fields, "type") ?? (address.project === DEFAULT_PROJECT ? "bridge" : "ovn");
}

export function isBridgeWithDns(resource: Resource, fields: Fields | undefined): boolean {
  if (resource.live?.body.managed === false) return false;
  return typeOfNetwork(resource, fields) === "bridge" && textAt(fields, configField("dns.mode")) !== "none";
}

/** What will still use a resource when the plan has run, other than what lives in it. */
export function lastingUsers(resource: Resource): Resource[] {
  const { graph } = resource;
  return graph.users(resource).filter((user) => graph.parentOf(user) !== resource && user.action !== "delete");
}

/** The host interfaces, tunnels and zones that a network has to itself. */
function exclusiveValuesOf(resource: Resource, when: "before" | "after"): string[] {
  const isPhysical = typeOfNetwork(resource, resource[when]) === "physical";
  return [...(resource[when] ?? [])].flatMap(([id, value]) => {
    const key = labelOf(withoutMember(id)).replace(/^tunnel\.[^.]+/, "tunnel");
    const isExclusive = key === "parent" ? isPhysical : EXCLUSIVE_KEYS.test(key);
    return isExclusive && typeof value === "string" ? splitList(value).map((item) => `network ${key} ${item}`) : [];
  });
}

function* refuseHostInterface({ live }: Resource): Proposals {
  if (live?.body.managed !== false) return;
  const message = `The host has an interface called "${live.address.name}" that the server does not manage.`;
  yield refuse({ field: "name", message, mend: "Choose another name, or use the interface as a NIC's parent." });
}

function* refuseRename(resource: Resource): Proposals {
  if (resource.action !== "rename") return;
  if (membersOf(resource.graph)) {
    const mend = "Keep its name, or declare a second network.";
    return yield refuse({ field: "name", message: "A cluster cannot rename a network.", mend });
  }
  const attached = lastingUsers(resource);
  if (attached.length === 0) return;
  const message = `The server cannot rename a network that is used by ${titlesOf(attached)}.`;
  yield refuse({ field: "name", message, mend: "Keep its name, or declare a second network and move them to it." });
}

/** The addresses at which a bridge's DNS server listens, by key. */
function gatewaysOf(resource: Resource, fields: Fields | undefined): { key: string; gateway: string }[] {
  if (!isBridgeWithDns(resource, fields)) return [];
  return ["ipv4.address", "ipv6.address"].flatMap((key) => {
    const [gateway, prefix] = textAt(fields, configField(key))?.split("/") ?? [];
    return gateway && prefix ? { key, gateway } : [];
  });
}

const byGateway = oncePer((graph: Graph) => {
  const claims = graph
    .all("network")
    .flatMap((network) =>
      (["after", "before"] as const).flatMap((when) =>
        gatewaysOf(network, network[when]).map(({ gateway }) => ({ gateway, network, when })),
      ),
    );
  return groupBy(claims, ({ gateway }) => gateway);
});

/** The server cannot bring up a bridge at an address that another one has. */
function* takeGateways(resource: Resource): Proposals {
  for (const { key, gateway } of gatewaysOf(resource, resource.after)) {
    if (!resource.edits.some(({ id }) => id === configField(key))) continue;
    for (const { network, when } of byGateway(resource.graph).get(gateway) ?? []) {
      if (network === resource) continue;
      const refusal = {
        field: key,
        message: `The ${titleOf(network)} has the address ${gateway} too.`,
        mend: "Choose another subnet, or free this one in a deploy of its own first.",
      };
      yield when === "after" ? { refusal } : { waitsFor: { resource: network, onCycle: refusal } };
    }
  }
}
