import { isUp } from "../../kinds/instance/state.js";
import type { Form } from "../form.js";
import { asFlag, asList, asNumber, asNumberOrText, type Keys, oneOf } from "../keys.js";
import type { Reader } from "../reader.js";
import { Code, type Props, unlessEmpty } from "../syntax.js";
import { imageOf } from "./images.js";

export const profile: Form = {
  construct: "Profile",
  props: (reader) => settingsOf(reader, true),
};

export const instance: Form = {
  construct: ({ before }) => (before?.get("type") === "container" ? "Container" : "VirtualMachine"),
  props(reader) {
    const { live } = reader.resource;
    const image = imageOf(reader);
    const profiles = reader.field<string[]>("profiles") ?? [];
    // A deploy would thaw a frozen one.
    const running = live?.body.status === "Frozen" ? "unmanaged" : live && isUp(live);
    return {
      image,
      profiles: profiles.length === 1 && profiles[0] === "default" ? undefined : profiles.map(reader.refTo("profile")),
      ephemeral: reader.field<boolean>("ephemeral"),
      running: running === (image !== undefined) ? undefined : running,
      ...settingsOf(reader, reader.field("type") === "container"),
    };
  },
};

const LIMITS = {
  cpu: ["cpu", asNumberOrText],
  cpuAllowance: "cpu.allowance",
  memory: "memory",
  processes: ["processes", asNumber],
} as const;

function settingsOf(reader: Reader, mayBePrivileged: boolean): Props {
  const { config } = reader;
  const devices = [...reader.devices].map(([name, keys]) => ({ name, ...deviceOf(reader, name, keys) }));
  const all = (wanted: Device["property"]): Props | undefined =>
    unlessEmpty(
      Object.fromEntries(devices.filter(({ property }) => property === wanted).map(({ name, props }) => [name, props])),
    );
  return {
    privileged: mayBePrivileged ? config.take("security.privileged", asFlag) : undefined,
    limits: config.mapped(LIMITS, "limits."),
    environment: config.rest("environment."),
    rootDisk: all("rootDisk")?.root,
    nics: all("nics"),
    mounts: all("mounts"),
    proxies: all("proxies"),
    devices: all("devices"),
  };
}

interface Device {
  readonly property: "rootDisk" | "nics" | "mounts" | "proxies" | "devices";
  readonly props: Props;
}

function deviceOf(reader: Reader, name: string, keys: Keys): Device {
  const type = keys.take("type");
  const [path, pool, source] = ["path", "pool", "source"].map((key) => keys.get(key));
  const typed = (property: Device["property"], props: Props | undefined): Device => ({
    property,
    props: { ...props, config: keys.rest() },
  });

  if (type === "nic" && (keys.get("network") || keys.get("nictype"))) return typed("nics", nicOf(reader, keys));
  if (type === "proxy" && keys.get("listen") && keys.get("connect")) {
    const bind = ["bind", oneOf("host", "instance")] as const;
    return typed("proxies", keys.mapped({ listen: "listen", connect: "connect", bind, nat: ["nat", asFlag] }));
  }
  if (type === "disk" && name === "root" && path === "/" && pool && !source) {
    keys.take("path");
    return typed("rootDisk", keys.mapped({ pool: ["pool", reader.refTo("storage-pool")], size: "size" }));
  }
  // A slash in a volume's name leads to a folder inside it.
  if (type === "disk" && source && !(pool && source.includes("/"))) {
    const common = {
      source: "source",
      path: "path",
      readonly: ["readonly", asFlag],
      shift: ["shift", asFlag],
    } as const;
    return typed("mounts", { ...(pool && volumeOf(reader, keys, pool)), ...keys.mapped(common) });
  }
  return { property: "devices", props: { type, ...keys.rest() } };
}

function volumeOf(reader: Reader, keys: Keys, pool: string): Props {
  const volume = keys.take("source", reader.refTo("volume", { pool }));
  keys.take("pool");
  return { volume, pool: volume instanceof Code ? undefined : reader.ref("storage-pool", pool) };
}

function nicOf(reader: Reader, keys: Keys): Props | undefined {
  return keys.mapped({
    network: ["network", reader.refTo("network")],
    nictype: "nictype",
    parent: ["parent", reader.refTo("network")],
    name: "name",
    hwaddr: "hwaddr",
    ipv4Address: "ipv4.address",
    ipv6Address: "ipv6.address",
    vlan: ["vlan", asNumber],
    acls: ["security.acls", asList(reader.refTo("network-acl"))],
  });
}
