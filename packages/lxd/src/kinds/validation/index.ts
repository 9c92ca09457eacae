import { didYouMean, splitList } from "@lxdcdk/core/manifest";
import { configField, configKeyOf, isOn, textAt, withoutMember } from "../../model/fields.js";
import { KEY_TABLE } from "../../model/key-table.js";
import { titleOfServer } from "../../model/keys.js";
import type { Kind } from "../../provider/kind.js";
import type { Proposals, Rule } from "../../provider/proposal.js";
import { isNew, type Resource, titleOf } from "../../provider/resource.js";
import { entriesAt } from "../networking/entries.js";
import { typeOfNetwork } from "../networking/network.js";
import { checkDevices } from "./devices.js";
import { judge, refusedBy } from "./keys.js";
import { checkRestrictions } from "./restrictions.js";

// Has a plan refuse the keys, values and devices that this server would. Only what the plan changes is checked.

const driverOf = ({ graph, address: { pool = "" } }: Resource): string | undefined =>
  textAt(graph.find({ kind: "storage-pool", name: pool })?.after, "driver");

/** For each kind that has a config, the group of the metadata that lists its keys, and its further rules. */
const CHECKS: Readonly<Record<string, readonly [group: (resource: Resource) => string, ...rules: Rule[]]>> = {
  instance: [() => "instance", checkDevices, checkRestrictions, checkSystemCalls],
  profile: [() => "instance", checkDevices, checkRestrictions, checkSystemCalls],
  project: [() => "project"],
  "server-config": [() => "server"],
  network: [(network) => `network ${typeOfNetwork(network, network.after)}`, checkNetwork],
  "network-acl": [() => "acl", checkAcl],
  "network-zone": [() => "zone"],
  "network-zone-record": [() => "record"],
  "network-forward": [() => "forward"],
  "network-load-balancer": [() => "load-balancer"],
  "storage-pool": [({ after }) => `pool ${textAt(after, "driver")}`, checkDriver],
  volume: [(volume) => `volume ${driverOf(volume)}`],
  "storage-bucket": [() => "volume"],
};

export function withValidation(kind: Kind): Kind {
  const [groupOf, ...rules] = CHECKS[kind.name] ?? [];
  if (!groupOf) return kind;
  const checks: Rule[] = [(resource) => checkKeys(resource, groupOf(resource)), ...rules];
  // A plan without a server has no version, and must pass for either of them.
  const rule: Rule = (resource) =>
    resource.desired && resource.after && resource.graph.server.version
      ? checks.flatMap((check) => [...check(resource)])
      : [];
  return { ...kind, review: { ...kind.review, final: [...(kind.review?.final ?? []), rule] } };
}

function* checkKeys({ graph, edits, kind, after }: Resource, group: string): Proposals {
  const instanceType = kind.power ? (textAt(after, "type") ?? "container") : undefined;
  for (const { id, after: value, secret, virtual } of edits) {
    const key = configKeyOf(withoutMember(id));
    if (key === undefined || value === undefined || virtual) continue;
    yield judge(graph, {
      group,
      key,
      field: key,
      instanceType,
      value: typeof value === "string" && !secret ? value : undefined,
    });
  }
}

function* checkSystemCalls({ graph, after, edits }: Resource): Proposals {
  const has = (key: string): boolean => after?.has(configField(key)) ?? false;
  const denies =
    has("security.syscalls.deny") ||
    ["default", "compat"].some((it) => isOn(after?.get(configField(`security.syscalls.deny_${it}`))));
  const clash =
    has("raw.seccomp") && (denies || has("security.syscalls.allow"))
      ? "raw.seccomp"
      : has("security.syscalls.allow") && denies && "security.syscalls.allow";
  if (clash && edits.length > 0)
    yield refusedBy(graph.server, {
      field: clash,
      message: "This cannot be set together with other security.syscalls lists.",
    });
}

const NETWORK_TYPES = ["bridge", "macvlan", "ovn", "physical", "sriov"];

function* checkNetwork(network: Resource): Proposals {
  const { graph, after, edits } = network;
  const type = typeOfNetwork(network, after);
  if (isNew(network) && !NETWORK_TYPES.includes(type)) {
    const message = `${titleOfServer(graph.server)} has no type of network "${type}".`;
    yield refusedBy(graph.server, { field: "type", message, mend: didYouMean(type, NETWORK_TYPES) });
  }
  const hasParent = [...(after?.keys() ?? [])].some((id) => withoutMember(id) === configField("parent"));
  if (isNew(network) && ["macvlan", "physical", "sriov"].includes(type) && !hasParent)
    yield refusedBy(graph.server, {
      field: "parent",
      message: `A ${type} network needs a parent.`,
      mend: "Name an interface of the host.",
    });
  for (const tunnel of new Set(
    edits.flatMap(({ id, after }) => (after && /^tunnel\.[^.]+/.exec(configKeyOf(id) ?? "")) || []),
  )) {
    if (!after?.has(configField(`${tunnel}.protocol`)))
      yield { warning: { field: tunnel, message: "A tunnel needs a protocol." } };
  }
  if (type !== "bridge" || !edits.some(({ id }) => id === configField("security.acls"))) return;
  for (const { target } of graph.links(network, "after"))
    if (target?.kind.name === "network-acl" && !target.action) yield* refuseOvnSubjects(target, network);
}

function* checkAcl(acl: Resource): Proposals {
  const { graph } = acl;
  const isBridge = (network: Resource): boolean => typeOfNetwork(network, network.after) === "bridge";
  const users = graph
    .all("network")
    .filter((it) => isBridge(it) && graph.links(it, "after").some(({ target }) => target === acl));
  for (const network of users) yield* refuseOvnSubjects(acl, network);
}

/** A bridge's firewall knows only addresses and address sets. */
function* refuseOvnSubjects(acl: Resource, network: Resource): Proposals {
  for (const direction of ["ingress", "egress"] as const) {
    const rules = entriesAt(acl.after, direction).filter(({ state }) => state !== "disabled");
    const subjects = rules
      .flatMap(({ source, destination }) => [source, destination])
      .flatMap((it) => (typeof it === "string" ? splitList(it) : []));
    const subject = subjects.find((it) => /^[@#]/.test(it) || /^[a-z][\w-]*$/i.test(it));
    if (subject === undefined) continue;
    const message = `"${subject}" has a meaning only on OVN, and the ${titleOf(acl)} applies to the bridge "${network.address.name}".`;
    yield refusedBy(acl.graph.server, {
      field: direction,
      message,
      mend: "Give addresses or subnets, or leave it out to mean any.",
    });
  }
}

function* checkDriver(pool: Resource): Proposals {
  const { server } = pool.graph;
  const [driver = "", drivers = []] = [textAt(pool.after, "driver"), server.storageDrivers];
  if (!isNew(pool) || drivers.length === 0 || drivers.includes(driver)) return;
  const known = didYouMean(
    driver,
    [...drivers, "zfs", "lvm", "ceph", "cephfs"].filter((each) => each !== driver),
  );
  const isMistyped = !Object.hasOwn(KEY_TABLE[server.flavor].published, `pool ${driver}`);
  const message = `This server has no storage driver "${driver}". It has ${drivers.join(", ")}.`;
  // The server lists the drivers whose tools it found when it started, and may find more now.
  yield isMistyped
    ? refusedBy(server, { field: "driver", message, mend: known })
    : { warning: { field: "driver", message, mend: "Install its tools on the host." } };
}
