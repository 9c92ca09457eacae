import * as z from "zod/mini";
import { didYouMean } from "../manifest/suggest.js";
import { FILE_ENCODINGS } from "./cloud-config.js";
import { SUBNET_TYPES } from "./network-config.js";

/** Stands for a token while a document is checked. It passes wherever some text would. */
export const ANY_TEXT = "\0";

const words = (list: string): string[] => list.trim().split(/\s+/);

/** Fields that are all optional, but for those in `required`. Others pass. */
function open(optional: z.core.$ZodLooseShape, required: z.core.$ZodLooseShape = {}) {
  return z.looseObject({ ...z.partial(z.object(optional)).shape, ...required });
}

/** Like `open`, for the places where cloud-init knows no other fields. */
function closed(optional: z.core.$ZodLooseShape, required: z.core.$ZodLooseShape = {}) {
  const { shape } = open(optional, required);
  const known = Object.keys(shape);
  const unknown = (key: string) =>
    `cloud-init has no "${key}" here. ${didYouMean(key, known) ?? `It has ${known.join(", ")}.`}`;
  return z.strictObject(shape, {
    error: (issue) => (issue.code === "unrecognized_keys" ? issue.keys.map(unknown).join(" ") : undefined),
  });
}

const each = (keys: string, schema: z.ZodMiniType) => Object.fromEntries(words(keys).map((key) => [key, schema]));
const text = z.string();
const flag = z.boolean();
const texts = z.array(text);
const textOrTexts = z.union([text, texts]);
const mapping = z.record(z.string(), z.unknown());
const mapOf = (schema: z.ZodMiniType) => z.record(z.string(), schema);
const textThat = (test: (value: string) => boolean, message: string) =>
  text.check(z.refine((value) => value === ANY_TEXT || test(value), message));
const oneOf = (values: readonly string[]) =>
  textThat((value) => values.includes(value), `This must be one of ${values.join(", ")}.`);
const commands = z.array(z.union([text, texts, z.null()]));

// The schemas are made on first use, since that takes long and most apps have no cloud-init data.
let madeModules: z.core.$ZodLooseShape | undefined;

function modules(): z.core.$ZodLooseShape {
  madeModules ??= makeModules();
  return madeModules;
}

function makeModules(): z.core.$ZodLooseShape {
  const file = closed(
    {
      content: z.union([text, z.instanceof(Uint8Array)]),
      source: closed({ headers: mapOf(text) }, { uri: text }),
      owner: text,
      permissions: textThat((mode) => /^(0o|0)?[0-7]{3,4}$/.test(mode), 'This must be an octal mode, such as "0644".'),
      encoding: oneOf(FILE_ENCODINGS),
      ...each("append defer", flag),
    },
    { path: text },
  );

  // cloud-init also accepts each option with hyphens for underscores.
  const user = closed(
    Object.fromEntries(
      Object.entries({
        ...each("name gecos homedir shell primary_group selinux_user snapuser expiredate", text),
        ...each("passwd hashed_passwd plain_text_passwd", text),
        ...each("lock_passwd system create_groups no_create_home no_log_init no_user_group ssh_redirect_user", flag),
        ...each("ssh_authorized_keys ssh_import_id", textOrTexts),
        ...each("uid inactive", z.union([z.int(), text])),
        ...each("sudoer default", flag),
        doas: texts,
        groups: z.union([text, texts, mapping]),
        sudo: z.union([text, z.array(z.nullable(text)), z.literal(false), z.null()]),
      }).flatMap(([key, schema]) => [key, key.replaceAll("_", "-")].map((spelling) => [spelling, schema])),
    ),
  ).check(z.refine((entry) => "name" in entry || "snapuser" in entry, 'A user needs a "name".'));

  return {
    ...each("hostname fqdn timezone password final_message disable_root_opts locale_configfile", text),
    ...each("package_update package_upgrade package_reboot_if_required preserve_hostname", flag),
    ...each("prefer_fqdn_over_hostname create_hostname_file disable_root ssh_deletekeys ssh_quiet_keygen", flag),
    ...each("locale manage_etc_hosts ssh_pwauth", z.union([flag, text])),
    ...each("ssh_authorized_keys ssh_import_id ssh_genkeytypes", texts),
    ...each("bootcmd runcmd", commands),
    packages: z.array(z.union([text, texts.check(z.length(2, "This must be a name and a version.")), mapping])),
    write_files: z.array(file),
    users: z.union([text, z.array(z.union([text, texts, user])), mapping]),
    groups: z.union([text, z.array(z.union([text, mapping])), mapping]),
    chpasswd: closed({
      expire: flag,
      list: textOrTexts,
      users: z.array(closed({ password: text, type: oneOf(["hash", "text", "RANDOM"]) }, { name: text })),
    }),
    ssh_keys: mapOf(text),
    mounts: z.array(z.array(z.nullable(text))),
    apt: open({ preserve_sources_list: flag, sources: mapOf(mapping), ...each("primary security", z.array(mapping)) }),
    yum_repos: mapOf(mapping),
    snap: open({ commands: z.union([commands, mapping]) }),
    ntp: z.nullable(
      closed({ enabled: flag, ntp_client: text, config: mapping, ...each("servers pools peers allow", texts) }),
    ),
    ca_certs: closed({ ...each("remove_defaults remove-defaults", flag), trusted: textOrTexts }),
    power_state: open({ message: text, timeout: z.int() }, { mode: oneOf(["poweroff", "reboot", "halt"]) }),
  };
}

export const cloudConfigSchema: z.ZodMiniType = z.lazy(() => open(modules()));

/** Every top-level key that cloud-init is known to read, checked or not. */
export const knownModules = (): readonly string[] => [
  ...Object.keys(modules()),
  ...words(`
    allow_public_ssh_keys ansible apk_repos apt_pipelining apt_reboot_if_required apt_update apt_upgrade authkey_hash
    autoinstall byobu_by_default ca-certs chef cloud_config_modules cloud_final_modules cloud_init_modules datasource
    device_aliases disable_ec2_metadata disk_setup drivers fan fs_setup growpart grub_dpkg keyboard landscape
    launch-index lxd manage_resolv_conf mcollective merge_how merge_type mount_default_fields no_ssh_fingerprints output
    phone_home puppet random_seed reporting resize_rootfs resolv_conf rh_subscription rsyslog salt_minion spacewalk ssh
    ssh_fp_console_blacklist ssh_key_console_blacklist ssh_publish_hostkeys swap system_info ubuntu_advantage ubuntu_pro
    updates user vendor_data wireguard yum_repo_dir zypper`),
];

export const networkConfigSchema: z.ZodMiniType = z.lazy(() => {
  const vlanId = z.int().check(z.refine((id) => id >= 0 && id <= 4094, "A VLAN's id must be from 0 to 4094."));
  const routeV1 = { ...each("destination network netmask gateway", text), metric: z.int() };
  const subnet = open(
    {
      ...each("address netmask gateway", text),
      ...each("dns_nameservers dns_search", textOrTexts),
      routes: z.array(open(routeV1)),
    },
    { type: oneOf(SUBNET_TYPES) },
  ).check(z.refine((it) => !/^static/.test(String(it.type)) || "address" in it, 'A static subnet needs an "address".'));

  function entry(type: string, optional: z.core.$ZodLooseShape, required: z.core.$ZodLooseShape = {}) {
    return z.extend(open(optional, required), { type: z.literal(type) });
  }

  function link(type: string, required: z.core.$ZodLooseShape = {}) {
    const optional = { mac_address: text, mtu: z.nullable(z.int()), params: mapping, subnets: z.array(subnet) };
    return entry(type, optional, { name: text, ...required });
  }

  const entryV1 = z.discriminatedUnion(
    "type",
    [
      link("physical"),
      link("loopback"),
      link("infiniband"),
      link("vlan", { vlan_link: text, vlan_id: vlanId }),
      link("bond", { bond_interfaces: texts }),
      link("bridge", { bridge_interfaces: texts }),
      entry("nameserver", { address: textOrTexts, search: textOrTexts, interface: text }),
      entry("route", routeV1),
    ],
    "An entry's type must be one of physical, vlan, bond, bridge, nameserver, route, loopback, infiniband.",
  );

  const device = {
    ...each("dhcp4 dhcp6 optional", z.union([flag, oneOf(words("yes no true false on off y n"))])),
    ...each("gateway4 gateway6 macaddress set-name", text),
    ...each("match parameters", mapping),
    mtu: z.int(),
    interfaces: texts,
    addresses: z.array(
      z.union([
        textThat((it) => it.includes("/"), 'An address needs its prefix length, as in "10.0.0.5/24".'),
        mapping,
      ]),
    ),
    nameservers: closed({ addresses: texts, search: texts }),
    routes: z.array(open({ via: text, metric: z.int() }, { to: text })),
  };
  const devices = (schema: z.ZodMiniType) => z.catchall(z.object({ renderer: z.optional(text) }), schema);

  return z.discriminatedUnion(
    "version",
    [
      z.extend(closed({}, { config: z.array(entryV1) }), { version: z.literal(1) }),
      z.extend(
        open({
          ...each("ethernets bonds bridges", devices(open(device))),
          vlans: devices(open(device, { id: vlanId, link: text })),
        }),
        { version: z.literal(2) },
      ),
    ],
    'The "version" must be the number 1 or 2.',
  );
});

/** Every top-level key of a network-config, in either version. */
export const KNOWN_NETWORK_SECTIONS: readonly string[] = words(`
  version config renderer ethernets bonds bridges vlans tunnels vrfs wifis modems dummy-devices virtual-ethernets
  nm-devices openvswitch`);
