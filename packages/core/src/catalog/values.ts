import { isIP } from "node:net";
import { keyMatcher } from "../manifest/globs.js";

// The grammars of values, which the servers' metadata does not publish. Each takes all that any release does.

export interface Grammar {
  /** Completes "Expected …". */
  readonly expected: string;
  test(value: string): boolean;
  /** Some server may take more than this, so a value that fails is only a warning. */
  readonly isUsual?: true;
}

const matching = (pattern: RegExp, expected: string): Grammar => ({ expected, test: (value) => pattern.test(value) });

function eachLine(pattern: RegExp, expected: string): Grammar {
  return {
    expected,
    test: (value) => value.split("\n").every((line) => line.trim() === "" || pattern.test(line.trim())),
  };
}

const usually = (grammar: Grammar): Grammar => ({ ...grammar, isUsual: true });

function oneOf(...words: string[]): Grammar {
  const quoted = words.map((word) => `"${word}"`);
  return { expected: `${quoted.slice(0, -1).join(", ")} or ${quoted.at(-1)}`, test: (value) => words.includes(value) };
}

function either(first: Grammar, second: Grammar): Grammar {
  return {
    expected: `${first.expected}, or ${second.expected}`,
    test: (value) => first.test(value) || second.test(value),
  };
}

const orWord = (grammar: Grammar, ...words: string[]): Grammar =>
  either(grammar, { expected: words.map((word) => `"${word}"`).join(" or "), test: (value) => words.includes(value) });

function listOf({ expected, test }: Grammar): Grammar {
  return {
    expected: `${expected}, or several with commas between`,
    test: (value) => value.split(",").every((item) => test(item.trim())),
  };
}

function between(least: number, most: number): Grammar {
  const test = (value: string): boolean => /^[+-]?\d+$/.test(value) && Number(value) >= least && Number(value) <= most;
  return { expected: `a whole number from ${least} to ${most}`, test };
}

/** `family` is 4 or 6, or 0 for either. */
function address(family: number): Grammar {
  const test = (value: string): boolean => (family ? isIP(value) === family : isIP(value) > 0);
  return { expected: family ? `an IPv${family} address` : "an IP address", test };
}

const EXAMPLES: Readonly<Record<number, string>> = { 4: "10.0.0.", 6: "fd42::" };

function cidr(family: number, host = "1"): Grammar {
  const test = (value: string): boolean => {
    const [, ip = "", length] = /^(.*)\/(\d+)$/.exec(value) ?? [];
    return isIP(ip) === family && Number(length) <= (family === 4 ? 32 : 128);
  };
  return {
    expected: `${host === "0" ? "a subnet" : "an address with its prefix length"} such as "${EXAMPLES[family]}${host}/${family === 4 ? 24 : 64}"`,
    test,
  };
}

function range(family: number): Grammar {
  const test = (value: string): boolean =>
    value.split("-").length === 2 && value.split("-").every((end) => isIP(end.trim()) === family);
  return { expected: `a range such as "${EXAMPLES[family]}10-${EXAMPLES[family]}99"`, test };
}

export const BOOLEAN = matching(/^(true|false|yes|no|on|off|1|0)$/i, "true or false");
export const INTEGER = matching(/^[+-]?\d+$/, "a whole number");
const UNSIGNED = between(0, 2 ** 32 - 1);
export const SIZE = matching(/^\d+(B| bytes|[kMGTPE]B|[KMGTPE]iB)?$/, 'a size such as "512MiB" or "2GB"');
export const CPU_SET = matching(
  /^(\d+(-\d+)?(,\d+(-\d+)?)*|\w+=\d+(,\w+=\d+)*)$/,
  'a count such as 2, or CPUs such as "0-3,8"',
);
const EXPIRY = matching(
  /^\s*(\d+[SMHdwmy]\s*)*$/,
  'a time such as "7d" or "1w 12H", with M for minutes and m for months',
);
const MAC = matching(/^([\da-f]{2}:){5}[\da-f]{2}$/i, 'a MAC address such as "00:16:3e:00:00:01"');
const INTERFACE = matching(
  /^(?!\.\.)[\w.-]{2,15}$/,
  "the name of an interface, of 2 to 15 letters, digits, dots and hyphens",
);
const DEVICE_ID = matching(/^[\da-f]{4}$/, 'four hexadecimal digits such as "10de"');
const PCI = matching(/^([\da-f]{4}:)?[\da-f]{2}:[\da-f]{2}\.[\da-f]$/i, 'a PCI address such as "0000:01:00.0"');
const FILE_MODE = matching(/^[0-7]+$/, 'a mode in octal such as "0660"');
const PATH = matching(/^\//, "an absolute path");
const ACL_ACTION = oneOf("allow", "allow-stateless", "drop", "reject");
const ALLOW_OR_BLOCK = oneOf("allow", "block");
const VLAN = between(0, 4094);
const MTU = between(68, 16384);

const DURATION = matching(/^(\d+(\.\d+)?(ms|[smh]))+$/, 'a time such as "30s"');
const DISK_RATE = listOf(matching(/^\d+(iops|B|[kMGTPE]B|[KMGTPE]iB)?$/, 'a rate such as "30MB" or "200iops"'));
const PEM = matching(/-----BEGIN /, "a certificate in PEM");

const SCHEDULE = matching(
  /^\s*((CRON_)?TZ=|@(hourly|daily|midnight|weekly|monthly|annually|yearly|startup|never|always|every\w*|\d+minutes)\b|\S+( +\S+){4})/i,
  'a cron schedule such as "0 3 * * *", or one of @hourly, @daily, @weekly, @monthly and @yearly',
);

const PORTS = /^\d+(-\d+)?(,\d+(-\d+)?)*$/;

const PROXY_ADDRESS: Grammar = {
  expected: 'a protocol, an address and a port, such as "tcp:0.0.0.0:80", or "unix:" and a path',
  test(value) {
    const [, host = "", ports = ""] = /^(?:tcp|udp):(.*):([^:]*)$/.exec(value) ?? [];
    return (
      value.startsWith("unix:") || ((host === "" || isIP(host.replace(/^\[(.*)\]$/, "$1")) > 0) && PORTS.test(ports))
    );
  },
};

const ID_MAP = eachLine(/^(both|uid|gid) +\d+(-\d+)? +\d+(-\d+)?$/, 'lines such as "both 1000 1000"');

const bothFamilies = (rows: (family: number, ip: string) => Rows): Rows => [...rows(4, "ipv4"), ...rows(6, "ipv6")];

/** Globs of keys, and their grammar. The first row that matches counts. */
type Rows = readonly (readonly [keys: string, grammar: Grammar])[];

const SNAPSHOTS: Rows = [
  ["snapshots.expiry{,.manual}", EXPIRY],
  ["snapshots.schedule", SCHEDULE],
];

/** What a project can set in the server's place. */
const SERVER_DEFAULTS: Rows = [
  [
    "{backups,images}.compression_algorithm",
    usually(
      matching(
        /^(bzip2|gzip|lz4|lzma|none|pbzip2|pigz|pzstd|squashfs|xz|zstd)( |$)/,
        'a program such as "zstd" or "gzip", or "none"',
      ),
    ),
  ],
  [
    "images.default_architecture",
    usually(
      matching(
        /^(i686|x86_64|armv[678]l|aarch64|ppc(64(le)?)?|s390x|mips(64)?|riscv(32|64)|loongarch64)$/,
        'an architecture such as "x86_64"',
      ),
    ),
  ],
  ["network.hwaddr_pattern", matching(/^([\dxa-f]{2}:){5}[\dxa-f]{2}$/i, 'a pattern such as "10:66:6a:xx:xx:xx"')],
];

const UNIX_OWNER: Rows = [
  ["{,security.}{uid,gid}", UNSIGNED],
  ["mode", FILE_MODE],
  ["{vendorid,productid}", DEVICE_ID],
  ["pci", PCI],
  ["{major,minor,busnum,devnum}", UNSIGNED],
];

const VOLUME: Rows = [
  ...SNAPSHOTS,
  ["{size,lvm.stripes.size}", SIZE],
  ["block.filesystem", oneOf("btrfs", "ext4", "xfs")],
  ["lvm.stripes", UNSIGNED],
  ["{initial.mode,initial.uid,initial.gid}", INTEGER],
];

const GRAMMARS: Readonly<Record<string, Rows>> = {
  instance: [
    ...SNAPSHOTS,
    ["boot.autostart", orWord(BOOLEAN, "last-state")],
    ["boot.host_shutdown_action", oneOf("stop", "force-stop", "stateful-stop")],
    ["boot.mode", oneOf("uefi-secureboot", "uefi-nosecureboot", "bios")],
    [
      "cluster.evacuate",
      oneOf("auto", "migrate", "live-migrate", "stop", "stateful-stop", "force-stop", "refresh-migrate"),
    ],
    ["cloud-init.network-config", usually(matching(/:(\s|$)|^\s*[#{]/, "a YAML mapping"))],
    ["initial.secureboot.{pk,kek,db,dbt}", usually(PEM)],
    ["limits.cpu", CPU_SET],
    [
      "limits.kernel.*",
      usually(matching(/^(\d+|unlimited)(:(\d+|unlimited))?$/, 'a number or "unlimited", or two with a colon between')),
    ],
    ["raw.qemu.scriptlet", usually(matching(/qemu_hook/, "a scriptlet that defines qemu_hook"))],
    ["security.selinux.{domain,type}", usually(matching(/^\w+_t$/, 'a type such as "container_init_t"'))],
    [
      "security.syscalls.{allow,deny,whitelist,blacklist}",
      usually(eachLine(/^[a-z_[#]/, "the name of a system call on each line")),
    ],
    ["security.tags", usually(listOf(matching(/^[a-z\d][\w.-]*$/i, "a word")))],
    ["systemd.credential-binary.*", usually(matching(/^([\w+/]{4})*([\w+/]{2}(==)?|[\w+/]{3}=?)?$/, "base64"))],
    [
      "limits.cpu.allowance",
      matching(/^([+-]?\d+%|\d+(ms)?\/\d+(ms)?)$/, 'a share such as "50%", or a time slice such as "25ms/100ms"'),
    ],
    ["limits.cpu.nodes", orWord(CPU_SET, "balanced")],
    ["limits.cpu.pin_strategy", oneOf("none", "auto")],
    ["limits.{cpu,disk,network,memory.swap}.priority", between(0, 10)],
    ["limits.hugepages.*", SIZE],
    ["limits.max_bus_ports", between(0, 255)],
    ["limits.memory", either(SIZE, matching(/^\d+%$/, 'a share such as "50%"'))],
    ["limits.memory.enforce", oneOf("hard", "soft")],
    ["limits.memory.{swap,hotplug}", either(BOOLEAN, SIZE)],
    ["limits.memory.oom_priority", between(-1000, 1000)],
    ["linux.kernel_modules.load", oneOf("boot", "ondemand")],
    ["{migration.incremental.memory.{goal,iterations},security.idmap.{base,size},oci.{uid,gid}}", UNSIGNED],
    ["{oci.cwd,security.bpffs.path}", PATH],
    ["oci.dns.nameservers", listOf(address(0))],
    ["raw.idmap", ID_MAP],
    ["raw.lxc", eachLine(/^(#|[\w.-]+\s*=)/, 'lines such as "lxc.cap.drop = sys_time"')],
    ["security.selinux.label_rootfs", oneOf("auto", "always", "never")],
    ["security.syscalls.blacklist_*", BOOLEAN],
    ["{nvidia.runtime,security.secureboot,security.csm}", BOOLEAN],
    ["ubuntu_pro.guest_attach", oneOf("off", "on", "available")],
  ],
  disk: [
    ["size{,.state}", SIZE],
    ["boot.priority", UNSIGNED],
    ["limits.*.burst.length", usually(DURATION)],
    ["limits.*", usually(DISK_RATE)],
    ["optional", BOOLEAN],
    ["propagation", oneOf(...["private", "shared", "slave", "unbindable"].flatMap((word) => [word, `r${word}`]))],
    ["io.cache", oneOf("none", "metadata", "writeback", "unsafe")],
    ["io.bus", oneOf("nvme", "virtio-blk", "virtio-scsi", "auto", "9p", "virtiofs", "usb")],
  ],
  nic: [
    ["nictype", oneOf("bridged", "macvlan", "ipvlan", "ovn", "p2p", "physical", "routed", "sriov")],
    ["name", INTERFACE],
    ["hwaddr", MAC],
    ["security.{mac,ipv4,ipv6}_filtering", usually(BOOLEAN)],
    ["host_name", usually(INTERFACE)],
    ["queue.discipline", usually(oneOf("codel", "fq", "fq_codel", "pfifo", "pfifo_fast", "sfq"))],
    ["mtu", MTU],
    ["vlan", orWord(VLAN, "none")],
    ["vlan.tagged", listOf(matching(/^\d+(-\d+)?$/, 'a VLAN or a range such as "10-20"'))],
    ["mode", oneOf("bridge", "vepa", "passthru", "private", "l2", "l3s")],
    ["acceleration", oneOf("none", "sriov", "vdpa")],
    ["io.bus", oneOf("virtio", "usb")],
    ["{boot.priority,limits.priority,queue.tx.length,ipv?.host_table}", UNSIGNED],
    ["security.acls.default.*.action", ACL_ACTION],
    ["{vendorid,productid}", DEVICE_ID],
    ["pci", PCI],
    ...bothFamilies((family, ip) => [
      [`${ip}.address`, orWord(listOf(either(address(family), cidr(family))), "none")],
      [`${ip}.{host_address,address.external}`, address(family)],
      [`${ip}.gateway`, orWord(address(family), "auto", "none")],
      [`${ip}.routes{,.external}`, listOf(cidr(family, "0"))],
      [`${ip}.host_tables`, listOf(between(0, 255))],
    ]),
  ],
  proxy: [
    ["{listen,connect}", PROXY_ADDRESS],
    ["bind", oneOf("host", "instance", "guest", "container")],
    ...UNIX_OWNER,
  ],
  unix: [["source", PATH], ...UNIX_OWNER],
  "unix-hotplug": UNIX_OWNER,
  usb: UNIX_OWNER,
  gpu: [
    ["gputype", oneOf("physical", "mdev", "mig", "sriov", "native-context", "native_context")],
    ["nvidia.clique", usually(UNSIGNED)],
    ...UNIX_OWNER,
  ],
  pci: [["address", PCI]],
  infiniband: [
    ["nictype", oneOf("physical", "sriov")],
    ["name", INTERFACE],
    ["mtu", MTU],
  ],
  network: [
    ["bridge.driver", oneOf("native", "openvswitch")],
    ["bridge.mode", oneOf("standard", "fan")],
    ["{bridge.hwaddr,ipv?.gateway.hwaddr}", MAC],
    ["{bridge.mtu,mtu}", MTU],
    ["parent", INTERFACE],
    ["{bgp.peers,tunnel}.*.interface", usually(INTERFACE)],
    ["raw.dnsmasq", usually(eachLine(/^(#|[a-z][\w-]*\s*(=|$))/, 'lines such as "dhcp-option=6,10.0.0.2"'))],
    ["vlan", VLAN],
    ["dns.mode", oneOf("dynamic", "managed", "none")],
    ["dns.nameservers", listOf(address(0))],
    ["fan.type", oneOf("vxlan", "ipip")],
    ["fan.overlay_subnet", cidr(4, "0")],
    ["fan.underlay_subnet", orWord(cidr(4, "0"), "auto")],
    ["ovn.ingress_mode", oneOf("l2proxy", "routed")],
    ["ipv?.nat.order", oneOf("before", "after")],
    ["ipv4.dhcp.gateway", orWord(address(4), "none")],
    ["ipv4.dhcp.routes", listOf(either(cidr(4, "0"), address(4)))],
    ["ipv?.dhcp.expiry", matching(/^(\d+[smhdw]?|(\d+(\.\d+)?[smh])+|infinite)$/i, 'a time such as "1h" or "30m"')],
    ["security.acls.default.*.action", ACL_ACTION],
    ["tunnel.*.protocol", oneOf("gre", "vxlan")],
    ["tunnel.*.{local,remote,group}", address(0)],
    ["tunnel.*.port", between(0, 65535)],
    ["tunnel.*.ttl", between(0, 255)],
    ["bgp.peers.*.address", address(0)],
    ["bgp.peers.*.asn", between(1, 2 ** 32 - 2)],
    ...bothFamilies((family, ip) => [
      [`${ip}.address`, orWord(cidr(family), "auto", "none")],
      [`${ip}.gateway`, cidr(family)],
      [`{${ip}.nat.address,bgp.${ip}.nexthop}`, address(family)],
      [`${ip}.{dhcp,ovn}.ranges`, listOf(range(family))],
      [`${ip}.routes`, listOf(cidr(family, "0"))],
    ]),
  ],
  zone: [["peers.*.address", address(0)]],
  forward: [["target_address", address(0)]],
  project: [
    ...SERVER_DEFAULTS,
    ["limits.{memory,disk,disk.pool.*}", SIZE],
    ["limits.{instances,containers,virtual-machines,processes,cpu,networks}", UNSIGNED],
    ["restricted.containers.interception", oneOf("allow", "block", "full")],
    ["restricted.containers.privilege", oneOf("allow", "unprivileged", "isolated")],
    ["restricted.devices.{disk,nic}", oneOf("allow", "block", "managed")],
    ["restricted.devices.disk.paths", listOf(PATH)],
    ["restricted.{backups,snapshots,cluster.target,containers.*,virtual-machines.*,devices.*}", ALLOW_OR_BLOCK],
    ["restricted.idmap.*", listOf(matching(/^\d+(-\d+)?$/, 'an id or a range such as "1000-1999"'))],
    [
      "restricted.networks.subnets",
      listOf(matching(/^[^:]+:.+\/\d+$/, 'an uplink and a subnet such as "uplink:10.0.0.0/24"')),
    ],
  ],
  volume: VOLUME,
  bucket: VOLUME,
  pool: [
    ["size", orWord(SIZE, "max")],
    ["{size,rsync.bwlimit,lvm.thinpool_metadata_size,lvm.metadata_size}", SIZE],
    ["zfs.clone_copy", orWord(BOOLEAN, "rebase")],
  ],
  server: [
    ...SERVER_DEFAULTS,
    ["authorization.client.*", usually(oneOf("allow", "deny", "openfga", "scriptlet"))],
    ["cluster.max_voters", matching(/^([3579]|\d+[13579])$/, "an odd number, 3 or more")],
    ["cluster.max_standby", usually(between(0, 5))],
    ["cluster.offline_threshold", usually(between(11, 2 ** 32))],
    ["cluster.rebalance.threshold", between(10, 100)],
    ["core.bgp_asn", between(0, 2 ** 32 - 2)],
    ["core.bgp_routerid", address(4)],
    ["{core.remote_token_expiry,cluster.join_token_expiry,cluster.rebalance.cooldown}", EXPIRY],
    ["instances.nic.host_name", oneOf("random", "mac")],
    ["acme.challenge", oneOf("DNS-01", "HTTP-01")],
    ["core.shutdown_action", oneOf("shutdown", "evacuate")],
  ],
};

const matchers = new Map<string, (key: string) => boolean>();

/** The grammar of a key in a family, such as `instance` or `nic`, where its type does not say it all. */
export function grammarOf(family: string, key: string): Grammar | undefined {
  if (family === "pool" && key.startsWith("volume.")) return grammarOf("volume", key.slice("volume.".length));
  const matches = (glob: string): boolean => {
    if (!matchers.has(glob)) matchers.set(glob, keyMatcher([glob]));
    return matchers.get(glob)?.(key) ?? false;
  };
  // Compiling a glob is slow, and most differ from the key in their first letters.
  const rows = Object.hasOwn(GRAMMARS, family) ? GRAMMARS[family] : [];
  return rows?.find(([glob]) => key.startsWith(glob.replace(/[{*?].*/, "")) && matches(glob))?.[1];
}
