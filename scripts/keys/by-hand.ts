// What the servers' metadata lacks, from the validators in their source. The generator merges it in.
import type { KeyType } from "../../packages/core/src/catalog/known-keys.js";

const BLACKLIST = ["blacklist", "blacklist_compat", "blacklist_default", "whitelist"].map(
  (it) => `security.syscalls.${it}`,
);
const MAAS = ["maas.subnet.ipv4", "maas.subnet.ipv6"];
const HEALTH_CHECK = ["", ".failure_count", ".interval", ".success_count", ".timeout"].map((it) => `healthcheck${it}`);

const ON_BOTH = {
  instance: [...BLACKLIST, "limits.kernel.*", "image.*", "volatile.*"],
  disk: ["optional"],
  nic: ["nictype"],
  gpu: ["gputype"],
  infiniband: ["vlan"],
  forward: ["target_address"],
  "load-balancer": HEALTH_CHECK,
  pool: ["volatile.*", "ceph.osd.force_reuse", "ceph.osd.pg_num", "cephobject.bucket.name_prefix"],
  volume: ["volatile.*"],
  network: ["volatile.*"],
  server: ["volatile.*"],
};

/** Keys that some release takes, and that no published metadata has. */
export const UNPUBLISHED: Readonly<Record<"lxd" | "incus", Readonly<Record<string, readonly string[]>>>> = {
  lxd: {
    ...ON_BOTH,
    instance: [
      ...ON_BOTH.instance,
      ...["nvidia.runtime", "nvidia.driver.capabilities", "nvidia.require.cuda", "nvidia.require.driver"],
      ...["security.secureboot", "security.csm", "limits.network.priority"],
    ],
    network: [...ON_BOTH.network, ...MAAS, "fan.type"],
    pool: [...ON_BOTH.pool, "powerflex.clone_copy"],
    server: [
      ...ON_BOTH.server,
      ...["core.trust_password", "core.storage_buckets_address", "instances.placement.scriptlet"],
      ...[
        "candid.api.key",
        "candid.api.url",
        "candid.domains",
        "candid.expiry",
        "maas.api.key",
        "maas.api.url",
        "maas.machine",
      ],
      ...[
        "agent.url",
        "agent.username",
        "agent.private_key",
        "agent.public_key",
        "api.expiry",
        "api.key",
        "api.url",
        "expiry",
      ].map((it) => `rbac.${it}`),
    ],
  },
  incus: { ...ON_BOTH, volume: [...ON_BOTH.volume, "dependent"], server: [...ON_BOTH.server, "storage.project.*"] },
};

/** The types that synthesis and the compiler hold keys to, where the metadata says only "string" or is wrong. */
export const TYPES: Readonly<Record<string, Readonly<Partial<Record<KeyType, readonly string[]>>>>> = {
  instance: {
    boolean: ["boot.autostart", "security.secureboot", "security.csm"],
    cpus: ["limits.cpu"],
    memory: ["limits.memory"],
    size: ["limits.hugepages.1GB", "limits.hugepages.1MB", "limits.hugepages.2MB", "limits.hugepages.64KB"],
  },
  disk: { size: ["size", "size.state"] },
  nic: { ipv4: ["ipv4.address"], ipv6: ["ipv6.address"], rate: ["limits.egress", "limits.ingress", "limits.max"] },
  network: { subnet4: ["ipv4.address"], subnet6: ["ipv6.address"] },
  project: { size: ["limits.disk", "limits.memory"] },
  pool: { size: ["lvm.metadata_size", "lvm.thinpool_metadata_size", "size"] },
  volume: { size: ["lvm.stripes.size", "size"] },
};

/** Keys that the metadata calls a flag or a number, and that take other values. */
export const UNTYPED =
  /^(wwn|(initial\.)?mode|vlan\.tagged|nvidia\.clique|security\.delegate_bpf\..+|limits\.memory\.swap|security\.(mac|ipv4|ipv6)_filtering)$/;

/** The extensions that brought some keys, where the servers' list of extensions does not spell those out. `""`: the key is older than the extension that first names it. */
export const EXTENSIONS: Readonly<
  Record<"lxd" | "incus", readonly (readonly [groupAndKey: RegExp, extension: string])[]>
> = {
  lxd: [
    [
      /:(ceph\.osd\.pool_name|cephfs\.path|cluster\.offline_threshold|linux\.kernel_modules|lvm\.vg\.force_reuse|mig\.uuid)$|bridge:ipv4\.dhcp\.ranges$/,
      "",
    ],
    [/:security\.delegate_bpf/, "container_bpf_delegation"],
    [/:cloud-init\.ssh-keys\./, "cloud_init_ssh_keys"],
    [/:limits\.networks\.uplink_ips\./, "projects_limits_uplink_ips"],
    [/:features\.storage\.buckets$/, "storage_buckets"],
    [/^disk:initial\./, "disk_initial_volume_configuration"],
    [/^usb:(serial|busnum|devnum)$/, "device_usb_serial"],
    [/^unix-hotplug:subsystem$/, "unix_device_hotplug_subsystem_device_option"],
  ],
  incus: [],
};
