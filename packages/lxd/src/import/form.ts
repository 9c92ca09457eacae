import { factsOf, MOUNT, NIC, PROXY, ROOT_DISK } from "@lxdcdk/core/catalog";
import type { Value } from "@lxdcdk/core/manifest";
import type { Client } from "../client/index.js";
import type { FieldId, Fields } from "../model/fields.js";
import type { Found, Kind } from "../provider/kind.js";
import type { Resource } from "../provider/resource.js";
import type { Keys } from "./keys.js";
import type { ImageRemotes, Reader } from "./reader.js";
import { Code, type Expression, type Props, unlessEmpty } from "./syntax.js";

/** How the import of one kind differs from what its entry in the catalog gives. An ordinary kind has no form. */
export interface Form {
  /** The class. @default the catalog's */
  construct?(resource: Resource): string | undefined;
  /** Its properties, besides `name`, `project`, `description` and the remaining config. @default `catalogProps` */
  props?(reader: Reader): Props;
  /** The construct needs no `name`. */
  readonly nameless?: true;
  /** Whether a value is left out of the code, as one is that the server would fill in by itself. */
  omits?(label: string, value: Value, resource: Resource): boolean;
  /** A field's value as it was given, where the server has rewritten it. */
  asGiven?(id: FieldId, fields: Fields): Value | undefined;
  /** Whether the server made this resource itself, so that it is left out with no notice. */
  skips?(resource: Resource): boolean;
  /** Why this resource cannot be declared. It completes "It is left out, because …". */
  obstacle?(resource: Resource, remotes: ImageRemotes): string | undefined;
  /** Finds the resources that the kind's list leaves out while no stack owns them. `chosen` is what is imported so far. */
  unlisted?(kind: Kind, client: Client, chosen: readonly Resource[]): Promise<Found[]>;
}

/** A resource's place, typed properties and devices. `own` reads some typed properties in place of the catalog. */
export function catalogProps(reader: Reader, own: Readonly<Record<string, () => Expression | undefined>> = {}): Props {
  const { kind, address } = reader.resource;
  const { parentProperty, inPool, nameProperty, perMember, properties = {} } = kind.facts;
  const props: Record<string, Expression | undefined> = {};
  if (parentProperty) props[parentProperty] = parentOf(reader);
  else if (inPool) props.pool = reader.ref("storage-pool", address.pool ?? "");
  if (nameProperty) props[nameProperty] = address.name;
  if (perMember) props.target = address.member;
  const devices = devicesOf(reader);
  for (const [name, property] of Object.entries(properties))
    props[name] = own[name] ? own[name]() : reader.property(property);
  return { ...props, ...devices };
}

/** A parent in a pool that the app does not declare is written with `fromName`, since its name alone is ambiguous. */
function parentOf(reader: Reader): Expression {
  const { resource, writer } = reader;
  const { parent = "", pool } = resource.address;
  const variable = writer.variableOf(resource.graph.parentOf(resource));
  if (variable || !pool) return variable ?? parent;
  const construct = factsOf(resource.kind.facts.parentKind)?.construct ?? "";
  return writer.call(construct, "fromName", reader.ref("storage-pool", pool), parent);
}

type DeviceProperty = "rootDisk" | "nics" | "mounts" | "proxies" | "devices";

function devicesOf(reader: Reader): Props {
  const devices = [...reader.devices].map(([name, keys]) => {
    const [property, typed] = deviceOf(reader, name, keys);
    return { name, property, props: property === "devices" ? typed : { ...typed, config: keys.rest() } };
  });
  if (devices.length === 0) return {};
  const all = (wanted: DeviceProperty): Props | undefined =>
    unlessEmpty(
      Object.fromEntries(devices.filter(({ property }) => property === wanted).map(({ name, props }) => [name, props])),
    );
  const rootDisk = all("rootDisk")?.root;
  return { rootDisk, nics: all("nics"), mounts: all("mounts"), proxies: all("proxies"), devices: all("devices") };
}

function deviceOf(reader: Reader, name: string, keys: Keys): [DeviceProperty, Props | undefined] {
  const type = keys.take("type");
  const [path, pool, source] = ["path", "pool", "source"].map((key) => keys.get(key));
  if (type === "nic" && (keys.get("network") || keys.get("nictype"))) return ["nics", keys.mapped(NIC)];
  if (type === "proxy" && keys.get("listen") && keys.get("connect")) return ["proxies", keys.mapped(PROXY)];
  if (type === "disk" && name === "root" && path === "/" && pool && !source) {
    keys.take("path");
    return ["rootDisk", keys.mapped(ROOT_DISK)];
  }
  // A slash in a volume's name leads to a folder inside it.
  if (type === "disk" && source && !(pool && source.includes("/"))) {
    return ["mounts", { ...(pool && volumeOf(reader, keys, pool)), ...keys.mapped(MOUNT) }];
  }
  return ["devices", { type, ...keys.rest() }];
}

function volumeOf(reader: Reader, keys: Keys, pool: string): Props {
  const volume = keys.take("source", (name) => reader.ref("volume", name, { pool }));
  keys.take("pool");
  return { volume, pool: volume instanceof Code ? undefined : reader.ref("storage-pool", pool) };
}
