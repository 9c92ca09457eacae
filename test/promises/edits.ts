import {
  FOREIGN_VOLUME,
  IMAGES,
  type Item,
  type Keys,
  type Kind,
  MOUNT,
  NAMES,
  pathOf,
  STACKS,
  VOCABULARY,
} from "./blueprint.js";
import type { Dice } from "./dice.js";
import { GuestAuthor, isFree } from "./guest-edits.js";

const MOST_RUNNING = 2;

/** Edits the code of an app at random. Most edits make sense, and some are for the plan to refuse. */
export class Author {
  items: Item[] = [];
  #ids = 0;
  #lastEdited: Item | undefined;
  readonly #removed: Item[] = [];
  readonly #guests: GuestAuthor;

  constructor(
    private readonly dice: Dice,
    /** Whether `FOREIGN_VOLUME` is there to be mounted. */
    private readonly hasForeignVolume: boolean,
  ) {
    this.#guests = new GuestAuthor(dice);
  }

  /** Writes a first version. */
  begin(): void {
    const chances = { project: [30], "storage-pool": [35], network: [40], volume: [80, 40], profile: [90, 50] };
    for (const [kind, percents] of Object.entries({ ...chances, instance: [70, 30] })) {
      for (const percent of percents) if (this.dice.chance(percent)) this.#add(kind as Kind);
    }
    if (this.dice.chance(85)) this.#addService();
    if (this.dice.chance(30)) this.#addService();
  }

  /** Makes one edit, and says what it was. */
  edit(): string {
    for (;;) {
      // Faults hide where several things happen to one resource at once.
      const last = this.dice.chance(45) && this.items.find((each) => each === this.#lastEdited);
      const withGuests = this.items.filter(({ guests }) => guests?.length);
      const likely = [...this.#all("instance"), ...this.#all("profile"), ...withGuests, ...withGuests];
      const item = last || this.dice.pick([...this.items, ...likely]);
      const before = JSON.stringify(this.items);
      const [title, edit] = this.dice.weighted(this.#edits());
      const subject = item && pathOf(item);
      if (item) edit(item);
      else this.#add("instance");
      if (JSON.stringify(this.items) === before) continue;
      this.#lastEdited = item;
      return title.startsWith("add a") ? title : `${title} ${subject}`;
    }
  }

  /** Edits only the files, directories and commands of an instance, if one has any. */
  editGuests(): string | undefined {
    const item = this.dice.pick(this.items.filter(({ guests }) => guests?.length));
    if (!item) return undefined;
    this.#guests[this.dice.pick(["change", "change", "add", "remove"] as const)](item, this.items);
    return `edit what is in ${pathOf(item)}`;
  }

  #edits(): [number, [string, (item: Item) => unknown]][] {
    const { dice } = this;
    const anyKind = (): Kind => dice.pick([...(Object.keys(NAMES) as Kind[]), "instance", "profile", "volume"])!;
    return [
      [4, ["add a resource", () => this.#add(anyKind())]],
      [1, ["add a service", () => this.#addService()]],
      [4, ["add a removed instance again", () => this.#putBack()]],
      [6, ["declare more in", (item) => this.#guests.add(item, this.items)]],
      [8, ["change what is in", (item) => this.#guests.change(item)]],
      [5, ["declare less in", (item) => this.#guests.remove(item)]],
      [3, ["write a successor to", (item) => item.guests && this.#succeed(item)]],
      [5, ["remove", (item) => this.#remove(item)]],
      [4, ["set a key of", (item) => this.#setKey(item)]],
      [3, ["unset a key of", (item) => this.#unsetKey(item)]],
      [1, ["describe", (item) => (item.description = dice.pick([undefined, "first", "second"]))]],
      [4, ["rename", (item) => this.#rename(item)]],
      [2, ["move in the code", (item) => this.#moveInCode(item)]],
      [3, ["change the lifecycle of", (item) => this.#changeLifecycle(item)]],
      [5, ["attach to", (item) => this.#attach(item)]],
      [3, ["detach from", (item) => this.#detach(item)]],
      [3, ["change the profiles of", (item) => item.profiles && this.#chooseProfiles(item)]],
      [3, ["change the image of", (item) => (item.image &&= dice.pick(IMAGES))]],
      [3, ["change the power of", (item) => item.image && this.#choosePower(item)]],
      [2, ["override the NIC of", (item) => item.profiles && this.#overrideNic(item)]],
      [2, ["change the rollout of", (item) => (item.isMember = item.image ? !item.isMember : undefined)]],
      [2, ["change the check of", (item) => (item.hasCheck = item.image ? !item.hasCheck : undefined)]],
      [3, ["change the pool of", (item) => this.#changePool(item)]],
    ];
  }

  #all(kind: Kind, near?: Item): Item[] {
    return this.items.filter((item) => item.kind === kind && (!near || item.project === near.project));
  }

  #freeName(kind: Kind, project: string | undefined): string | undefined {
    const taken = this.items.filter((item) => item.kind === kind && item.project === project).map(({ name }) => name);
    return this.dice.pick(NAMES[kind].filter((name) => !taken.includes(name)));
  }

  #anyPool(): string {
    return this.dice.pick(["default", ...this.#all("storage-pool").map(({ name }) => name)]);
  }

  /** A running instance with files on a volume. */
  #addService(): void {
    const { dice } = this;
    const item = this.#running() < MOST_RUNNING && this.#add("instance");
    if (!item) return;
    const volume = this.#anyVolume(item) ?? this.#add("volume");
    Object.assign(item, { image: item.image ?? dice.pick(IMAGES), running: true });
    Object.assign(item, { isMember: dice.chance(65), hasCheck: dice.chance(40) });
    if (volume && (volume.project ?? "default") === (item.project ?? "default")) {
      item.devices!.d1 = { type: "disk", pool: volume.pool!, source: volume.name, path: MOUNT };
    }
    for (let count = 2 + dice.below(3); count > 0; count--) this.#guests.add(item, this.items);
  }

  #running(): number {
    return this.items.filter(({ running }) => running === true).length;
  }

  #anyVolume(user: Item): Pick<Item, "project" | "pool" | "name"> | undefined {
    const isForeign = this.hasForeignVolume && !user.project && this.dice.chance(50);
    return isForeign ? FOREIGN_VOLUME : this.dice.pick(this.#all("volume", user));
  }

  /** Another construct and name with the same mounts and files, so that the instance goes and its volumes stay. */
  #succeed(item: Item): void {
    item.id = `r${this.#ids++}`;
    item.lifecycle.movedFrom = undefined;
    this.#rename(item);
  }

  #putBack(): void {
    const item = this.#removed.pop();
    const name = item && this.#freeName("instance", item.project);
    if (!item || !name) return;
    const guests = item.guests?.filter((guest) => isFree(guest, item, this.items));
    this.items.push({ ...item, id: `r${this.#ids++}`, name, guests, lifecycle: {} });
  }

  #add(kind: Kind): Item | undefined {
    const { dice } = this;
    const livesInProject = kind === "volume" || kind === "profile" || kind === "instance";
    const project = livesInProject && dice.chance(70) ? dice.pick(this.#all("project"))?.name : undefined;
    const name = kind === "profile" && dice.chance(25) ? "default" : this.#freeName(kind, project);
    if (!name || this.#all(kind).some((other) => other.name === name && other.project === project)) return undefined;
    const item: Item = { kind, stack: STACKS[0], id: `r${this.#ids++}`, name, project, config: {}, lifecycle: {} };
    this.items.push(item);
    if (kind === "project") item.config["features.images"] = "false";
    if (kind === "project" && dice.chance(30)) item.config["features.storage.volumes"] = "false";
    if (kind === "network") {
      item.config["ipv4.address"] = dice.chance(25) ? `10.70.${this.#ids}.1/24` : "none";
      item.config["ipv6.address"] = "none";
    }
    if (kind === "volume") item.pool = this.#anyPool();
    if (kind === "volume" && dice.chance(45)) item.lifecycle.removalPolicy = "delete";
    if (kind === "profile" || kind === "instance") item.devices = {};
    if (kind === "profile" && dice.chance(40)) item.devices = { root: this.#rootDisk() };
    if (kind === "instance") this.#furnishInstance(item);
    while (dice.chance(50)) this.#setKey(item);
    while (dice.chance(40)) this.#attach(item);
    while (item.image && dice.chance(40)) this.#guests.add(item, this.items);
    if (dice.chance(20)) this.#changeLifecycle(item);
    return item;
  }

  #rootDisk(): Keys {
    return { type: "disk", path: "/", pool: this.#anyPool() };
  }

  #furnishInstance(item: Item): void {
    this.#chooseProfiles(item);
    const hasRoot = item.project === undefined && item.profiles?.includes("default");
    if (!hasRoot || this.dice.chance(25)) item.devices = { root: this.#rootDisk() };
    if (this.dice.chance(35)) return;
    item.image = this.dice.pick(IMAGES);
    item.ephemeral = this.dice.chance(8) || undefined;
    this.#choosePower(item);
  }

  #choosePower(item: Item): void {
    const running = this.#running();
    item.running = this.dice.pick([false, "unmanaged", running < MOST_RUNNING, running < MOST_RUNNING]);
  }

  #chooseProfiles(item: Item): void {
    const own = this.#all("profile", item).filter(({ name }) => name !== "default" && this.dice.chance(60));
    const names = [...(this.dice.chance(70) ? ["default"] : []), ...own.map(({ name }) => name)];
    item.profiles = this.dice.chance(25) ? names.reverse() : names;
  }

  #setKey({ kind, config }: Item): void {
    const [key, values] = this.dice.pick(Object.entries(VOCABULARY[kind]))!;
    config[key] = this.dice.pick(values)!;
  }

  #unsetKey({ kind, config }: Item): void {
    delete config[this.dice.pick(Object.keys(config).filter((key) => key in VOCABULARY[kind])) ?? ""];
  }

  #attach(item: Item): void {
    const { dice } = this;
    if (!item.devices) return;
    const volume = this.#anyVolume(item);
    if (volume && dice.chance(65)) {
      const name = dice.pick(["d1", "d2"]);
      const readonly = name === "d2" && dice.chance(40) && { readonly: "true" };
      item.devices[name] = { type: "disk", pool: volume.pool!, source: volume.name, path: `/mnt/${name}`, ...readonly };
    } else {
      const name = dice.pick(["eth0", "eth1"]);
      // Two NICs on one network are refused, so each name mostly keeps to networks of its own.
      const names = ["lxdbr0", ...this.#all("network").map((network) => network.name)];
      const network = dice.pick(names.filter((it) => /[01]$/.test(it) === (name === "eth0") || dice.chance(10)));
      if (network) item.devices[name] = { type: "nic", name, network };
    }
  }

  #detach({ devices = {} }: Item): void {
    const names = Object.keys(devices).filter((name) => name !== "root" || this.dice.chance(25));
    delete devices[this.dice.pick(names) ?? ""];
  }

  #overrideNic(item: Item): void {
    const givesNic = ({ name, devices }: Item) => item.profiles?.includes(name) && devices?.eth0;
    const hasNic = (!item.project && item.profiles?.includes("default")) || this.#all("profile", item).some(givesNic);
    item.nicOverrides = hasNic && this.dice.chance(80) ? { "boot.priority": this.dice.pick(["1", "2"]) } : undefined;
  }

  #changeLifecycle({ lifecycle }: Item): void {
    const { dice } = this;
    const ignorable = ["user.a", "limits.*", "image", "devices.d1", "description", "profiles", "size"] as const;
    dice.pick<() => unknown>([
      () => (lifecycle.removalPolicy = dice.pick(["retain", "delete"] as const)),
      () => (lifecycle.protect = !lifecycle.protect && dice.chance(60)),
      () => (lifecycle.drift = lifecycle.drift ? undefined : "keep"),
      () => (lifecycle.ignoreChanges = lifecycle.ignoreChanges ? undefined : [dice.pick(ignorable)]),
    ])();
  }

  #moveInCode(item: Item): void {
    item.lifecycle.movedFrom = this.dice.chance(70) ? pathOf(item) : undefined;
    if (this.dice.chance(30)) item.stack = item.stack === STACKS[0] ? STACKS[1] : STACKS[0];
    else item.id = `r${this.#ids++}`;
    if (this.dice.chance(40)) this.#rename(item);
  }

  #rename(item: Item): void {
    const name = this.#freeName(item.kind, item.project);
    if (!name || item.name === "default") return;
    this.#redirect(item, name);
    item.name = name;
  }

  #changePool(item: Item): void {
    if (item.devices && this.dice.chance(40)) item.devices.root = this.#rootDisk();
    if (item.kind !== "volume") return;
    item.pool = this.#anyPool();
    this.#redirect(item, item.name);
  }

  #remove(item: Item): void {
    this.items = this.items.filter((other) => other !== item);
    if (item.guests) this.#removed.push(structuredClone(item));
    if (item.name === "default" || this.dice.chance(8)) return;
    const place = item.kind === "project" ? "project" : item.kind === "storage-pool" ? "pool" : undefined;
    for (const content of this.items.filter((other) => place && other[place] === item.name)) this.#remove(content);
    this.#redirect(item, undefined);
  }

  /** Gives every reference to an item another name, or takes it out. */
  #redirect(target: Item, name: string | undefined): void {
    const { kind, name: old } = target;
    const key = { network: "network", volume: "source", "storage-pool": "pool" }[kind as string];
    for (const user of this.items) {
      if (kind === "project" && user.project === old) user.project = name;
      if (kind === "storage-pool" && user.pool === old) user.pool = name;
      if ((kind === "volume" || kind === "profile") && user.project !== target.project) continue;
      if (kind === "profile") user.profiles &&= user.profiles.flatMap((each) => (each === old ? (name ?? []) : each));
      for (const [deviceName, device] of Object.entries(user.devices ?? {})) {
        if (!key || device[key] !== old) continue;
        if (name === undefined) delete user.devices?.[deviceName];
        else Object.assign(device, { [key]: name }, target.pool && { pool: target.pool });
      }
    }
  }
}
