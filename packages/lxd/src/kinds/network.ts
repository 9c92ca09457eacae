import type { AttributeToken } from "@lxdcdk/core/manifest";
import ipaddr from "ipaddr.js";
import { DEFAULT_PROJECT } from "../model/address.js";
import { configField, deviceField, type Fields, pathOf, textAt } from "../model/fields.js";
import { membersOf } from "./cluster/members.js";
import { defineSpreadKind } from "./cluster/spread.js";
import { type Draft, isNew, titleOf, titlesOf } from "./draft.js";
import { refuseTakenGateways } from "./networking/gateways.js";
import { lastingUsers } from "./networking/refusals.js";
import { refuseStrandedTargets } from "./networking/targets.js";
import { outlastingVanishedInterfaces } from "./networking/vanishing.js";

const FAMILIES = ["ipv4", "ipv6"] as const;
const subnetField = (family: string): string => configField(`${family}.address`);

const CHOSEN_BY_AUTO = [...FAMILIES.map(subnetField), configField("fan.underlay_subnet")];
const CHOSEN = ["type", ...CHOSEN_BY_AUTO, configField("network"), configField("parent")];
const MEMBER_KEYS = /^(parent|bridge\.external_interfaces|bgp\.ipv[46]\.nexthop|acceleration\.parent)$/;

const plainNetwork = defineSpreadKind({
  name: "network",
  noun: "network",
  scope: "project",
  feature: "features.networks",
  allProjectsExtension: "networks_all_projects",
  collection: () => ["networks"],
  movable: ["name"],
  fields: ["type"],
  fixed: ["type"],
  // An OVN network that has no MTU is given one at every write.
  serverChooses: (id, live) => CHOSEN.includes(id) || (id === configField("bridge.mtu") && live?.get("type") === "ovn"),
  impacts: [
    ["interrupt", ["ipv?.address"], "instances keep their old addresses until their leases end"],
    ["interrupt", ["bridge.*", "tunnel.*", "fan.*", "parent", "network", "vlan", "mtu", "gvrp"]],
    ["live", ["ipv4.*", "ipv6.*", "dns.*", "security.*", "bgp.*", "ovn.*", "maas.*", "raw.dnsmasq"]],
  ],

  hasMemberKeys: ({ type }, project) => (type ? type !== "ovn" : project === DEFAULT_PROJECT),
  // No extension tells that Incus keeps a tunnel's end for each member, but `disk_wwn` came in the same releases.
  isMemberKey: (key, { scene }) =>
    MEMBER_KEYS.test(key) ||
    (/^tunnel\.[^.]+\.(local|interface)$/.test(key) && scene.world.server.extensions.has("disk_wwn")),

  // Sending `auto` again would pick a new subnet.
  storedAs: (id, wanted, actual) => wanted === "auto" && actual !== "none" && CHOSEN_BY_AUTO.includes(id),

  review(draft) {
    const { scene, live } = draft;
    if (live?.body.managed === false) {
      scene.refuse(draft, {
        field: "name",
        message: `The host has an interface called "${live.address.name}" that the server does not manage.`,
        mend: "Choose another name, or use the interface as a NIC's parent.",
      });
    }
    if (draft.action !== "rename") return;
    if (membersOf(scene)) {
      const mend = "Keep its name, or declare a second network.";
      return scene.refuse(draft, { field: "name", message: "A cluster cannot rename a network.", mend });
    }
    const attached = lastingUsers(draft);
    if (attached.length === 0) return;
    scene.refuse(draft, {
      field: "name",
      message: `The server cannot rename a network that is used by ${titlesOf(attached)}.`,
      mend: "Keep its name, or declare a second network and move them to it.",
    });
  },

  verify(draft) {
    refuseTakenGateways(draft);
    for (const family of FAMILIES) {
      if (!draft.edits.some(({ id }) => id === subnetField(family))) continue;
      refuseStrandedAddresses(draft, family);
      refuseStrandedTargets(draft, `${family}.address`);
    }
  },

  attribute(token, { body, fields }) {
    if (token.attribute === "managed") return { value: body.managed === true };
    const text = textAt(fields, fieldBehind(token));
    if (text === undefined || (text === "none" && token.attribute !== "config")) {
      return { missing: `has no ${token.key ?? token.attribute}` };
    }
    return { value: token.attribute.endsWith("Gateway") ? text.replace(/\/.*/, "") : text };
  },
  unsettles: (token, draft) => isNew(draft) || draft.edits.some(({ id }) => id === fieldBehind(token)),
});

export const network = outlastingVanishedInterfaces(plainNetwork);

function fieldBehind({ attribute, key = "" }: AttributeToken): string {
  if (attribute === "config") return configField(key);
  return /^ipv[46]/.test(attribute) ? subnetField(attribute.slice(0, 4)) : attribute;
}

// The server accepts the new subnet, and from then on fails every start and update of such an instance.
function refuseStrandedAddresses(draft: Draft, family: string): void {
  const subnet = textAt(draft.after, subnetField(family)) ?? "";
  if (!ipaddr.isValidCIDR(subnet)) return;
  for (const user of draft.scene.users(draft)) {
    for (const address of staticAddresses(user.after, draft.address.name, family)) {
      if (!ipaddr.isValid(address) || ipaddr.parse(address).match(ipaddr.parseCIDR(subnet))) continue;
      draft.scene.refuse(draft, {
        field: `${family}.address`,
        message: `The ${titleOf(user)} has the fixed address ${address}, which is outside ${subnet}.`,
        mend: "Change both in one deploy.",
      });
    }
  }
}

function staticAddresses(fields: Fields | undefined, networkName: string, family: string): string[] {
  return [...(fields ?? [])].flatMap(([id, value]) => {
    const [, device = "", key] = pathOf(id);
    return key === "network" && value === networkName
      ? (textAt(fields, deviceField(device, `${family}.address`)) ?? [])
      : [];
  });
}
