import {
  Container,
  GuestCommand,
  GuestDirectory,
  GuestFile,
  HealthCheck,
  type LifecycleProps,
  Network,
  Profile,
  Project,
  Rollout,
  Stack,
  StoragePool,
  Volume,
} from "@lxdcdk/core";
import type { Construct } from "constructs";
import type { Define } from "../support/deployer.js";

export type Kind = "project" | "storage-pool" | "network" | "volume" | "profile" | "instance";
export type Keys = Record<string, string>;

/** One construct, as plain data. It refers to others by name. */
export interface Item {
  readonly kind: Kind;
  stack: string;
  id: string;
  name: string;
  project?: string;
  pool?: string;
  description?: string;
  config: Keys;
  devices?: Record<string, Keys>;
  profiles?: string[];
  image?: string;
  running?: boolean | "unmanaged";
  ephemeral?: boolean;
  /** Keys to set in the `eth0` that a profile gives. */
  nicOverrides?: Keys;
  guests?: Guest[];
  /** It is a member of its stack's rollout, whose hooks run in the member itself. */
  isMember?: boolean;
  hasCheck?: boolean;
  lifecycle: { -readonly [Key in keyof LifecycleProps]: LifecycleProps[Key] };
}

/** A file, directory or command in an instance. A command adds its `word` to `COMMAND_LOG`. */
export type Guest = { readonly id: string } & (
  | { readonly kind: "file"; readonly path: string; uid: number; mode: string; content: string; isWriteOnce: boolean }
  | { readonly kind: "directory"; readonly path: string; uid: number; mode: string }
  | { readonly kind: "command"; word: string; readonly trigger?: string }
);

/** Where the device `d1` mounts a volume. It is never read-only. */
export const MOUNT = "/mnt/d1";
export const isOnMount = (path: string): boolean => path.startsWith(`${MOUNT}/`);
/** Few, so that the code and the guests often mean the same file. */
export const FILES = ["a", "b", "c"] as const;
export const DIRECTORIES = ["dir"] as const;
export const IMAGE_FILE = "/etc/hosts";
export const COMMAND_LOG = "/srv/runs";
export const FOREIGN_VOLUME = { kind: "volume", pool: "default", name: "lent" } as const;

export const STACKS = ["one", "two"] as const;
/** Two names for one image. */
export const IMAGES = ["busybox", "busybox-too"] as const;

/** Few, so that names are reused, swapped and found taken. */
export const NAMES: Record<Kind, readonly string[]> = {
  project: ["j1", "j2"],
  "storage-pool": ["s1", "s2"],
  network: ["n1", "n2", "n3"],
  volume: ["v1", "v2", "v3", "v4"],
  profile: ["p1", "p2", "p3", "p4"],
  instance: ["c1", "c2", "c3", "c4", "c5"],
};

const USER_KEYS = { "user.a": ["1", "2", "yes"], "user.b c": ["zwölf: ☃\n", " padded "] };
const INSTANCE_KEYS = {
  ...USER_KEYS,
  "limits.cpu": ["1", "2"],
  "limits.memory": ["128MiB", "256MB"],
  "environment.MODE": ["a", "b"],
  "security.nesting": ["true", "false"],
  "boot.autostart.priority": ["1", "2"],
  "cloud-init.user-data": ["#cloud-config\nlocale: C\n", "#cloud-config\nlocale: POSIX\n"],
};

/** Keys, and values that the servers accept for them. */
export const VOCABULARY: Record<Kind, Record<string, readonly string[]>> = {
  project: { ...USER_KEYS, "limits.instances": ["20", "30"], "features.profiles": ["true", "false"] },
  "storage-pool": { ...USER_KEYS, "volume.snapshots.expiry": ["1d", "2d"], "volume.size": ["10MiB", "20MiB"] },
  network: { ...USER_KEYS, "dns.domain": ["a.test", "b.test"], "bridge.mtu": ["1400", "1500"] },
  volume: { ...USER_KEYS, "snapshots.expiry": ["1d", "3d"], size: ["10MiB", "30MiB"] },
  profile: INSTANCE_KEYS,
  instance: INSTANCE_KEYS,
};

export const pathOf = ({ stack, id }: Item): string => `${stack}/${id}`;

const mayRun = ({ image, running }: Item): boolean => image !== undefined && running !== false;
export const isMember = (item: Item): boolean => item.isMember === true && mayRun(item);

export function defineApp(items: readonly Item[]): Define {
  return (first, app) => {
    const second = new Stack(app, STACKS[1]);
    for (const stack of [first, second]) {
      const own = items.filter((item) => item.stack === stack.name);
      const members = own.map((item) => construct(stack, item)).filter((_made, index) => isMember(own[index]!));
      const hook = (word: string) => () => ({ command: ["true", word] });
      if (members.length > 0) new Rollout(stack, "all", { members, before: hook("before"), after: hook("after") });
    }
  };
}

function construct(stack: Stack, item: Item): Construct {
  const { id, name, description, config, project, devices, profiles, image, running, ephemeral } = item;
  const common = { name, description, config, ...item.lifecycle };
  const settings = { ...common, project, devices: devices as Record<string, { type: string }> };
  if (item.kind === "project") return new Project(stack, id, common);
  if (item.kind === "storage-pool") return new StoragePool(stack, id, { ...common, driver: "dir" });
  if (item.kind === "network") return new Network(stack, id, common);
  if (item.kind === "volume") return new Volume(stack, id, { ...common, project, pool: item.pool! });
  if (item.kind === "profile") return new Profile(stack, id, settings);
  const container = new Container(stack, id, { ...settings, profiles, image, running, ephemeral, stopTimeout: 20 });
  for (const [key, value] of Object.entries(item.nicOverrides ?? {})) {
    container.addOverride(["devices", "eth0", key], value);
  }
  for (const guest of item.guests ?? []) constructIn(container, guest);
  if (item.hasCheck && mayRun(item)) new HealthCheck(container, "up", { command: ["true"] });
  return container;
}

function constructIn(container: Container, guest: Guest): unknown {
  if (guest.kind === "command") {
    const trigger = guest.trigger && container.node.tryFindChild(guest.trigger);
    const command = ["sh", "-c", `echo ${guest.word} >>${COMMAND_LOG}`];
    return new GuestCommand(container, guest.id, { command, triggers: trigger ? [trigger] : [] });
  }
  const common = { path: guest.path, uid: guest.uid, mode: guest.mode };
  if (guest.kind === "directory") return new GuestDirectory(container, guest.id, common);
  const ignoreChanges = guest.isWriteOnce ? (["content"] as const) : undefined;
  return new GuestFile(container, guest.id, { ...common, content: guest.content, ignoreChanges });
}
