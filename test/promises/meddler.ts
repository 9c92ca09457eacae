import type { Plan } from "@lxdcdk/lxd";
import type { TestServer } from "../support/servers.js";
import { FOREIGN_VOLUME, type Kind, NAMES, VOCABULARY } from "./blueprint.js";
import { formerUrlOf, instanceUrlsOf, isInGuest, spotOf } from "./changes.js";
import type { Dice } from "./dice.js";
import { anySpotOn, writeAsGuest } from "./guest-writes.js";
import type { History } from "./history.js";
import { below, isRunning, type Spot, type Survey, survey, type Thing, urlOf } from "./survey.js";

type Request = readonly [method: string, url: string, body?: object];
/** Gives nothing where it does not fit the thing. */
type Action = (dice: Dice, thing: Thing, now: Survey) => readonly Request[] | undefined;

/** Changes a server by hand at random, and logs what it did. The server may refuse. */
export class Meddler {
  constructor(
    private readonly server: TestServer,
    private readonly dice: Dice,
    private readonly furniture: Survey,
    private readonly history: History,
  ) {}

  async changeAnything(): Promise<void> {
    const { now } = this.history;
    const things = this.#changeable(now);
    await this.#act([...things, ...things.filter(({ kind }) => kind === "instance")], now, [
      [6, drift],
      [3, create],
      [2, copy],
      [3, togglePower],
      [2, remove],
      [1, rename],
      [1, addChild],
      [1, replaceByStranger],
    ]);
  }

  /** Changes something that a plan rests on. */
  async undermine(plan: Plan): Promise<void> {
    const { now } = this.history;
    const { dice } = this;
    const changeable = this.#changeable(now);
    const thingsAt = (urls: string[]) => urls.flatMap((url) => changeable.filter((thing) => thing.url === url));
    const hosts = thingsAt(plan.changes.filter(isInGuest).flatMap((change) => instanceUrlsOf(change, plan)));
    if (hosts.length > 0 && dice.chance(25)) return this.#act(hosts, now, [[1, replaceByStranger]]);
    const files = plan.changes.filter(({ kind }) => kind === "guest-file");
    const spot = dice.pick(files.flatMap((change) => spotOf(change, plan, now) ?? []));
    if (spot && dice.chance(40)) return this.#write([spot]);
    const subjects = thingsAt(
      plan.changes.flatMap((change) => [
        ...(isInGuest(change) ? instanceUrlsOf(change, plan) : [formerUrlOf(change)]),
        ...change.reaches.map((instance) => urlOf({ kind: "instance", ...instance })),
      ]),
    );
    await this.#act(subjects.length > 0 ? subjects : changeable, now, [
      [4, replaceByStranger],
      [3, makeEphemeral],
      [3, togglePower],
      [2, create],
      [2, addChild],
      [2, rename],
      [1, remove],
      [1, drift],
    ]);
  }

  /** Lets guests write, mostly on volumes. */
  async writeFiles(): Promise<void> {
    const disks = [...this.history.now.values()].filter((thing) => thing.kind === "volume" || hasImage(thing));
    const spots: Spot[] = [];
    for (const disk of disks) {
      const percent = disk.kind === "volume" && disk.files.size > 0 ? 60 : 25;
      while (this.dice.chance(percent)) spots.push(anySpotOn(disk, this.dice));
    }
    await this.#write(spots);
  }

  /** Someone else's volume with files on it, for the app to mount. */
  async makeForeignVolume(): Promise<void> {
    await this.#send([["POST", listOf(FOREIGN_VOLUME), { name: FOREIGN_VOLUME.name, type: "custom" }]]);
    const disk = this.history.now.get(urlOf(FOREIGN_VOLUME))!;
    await this.#write(Array.from({ length: 4 }, () => anySpotOn(disk, this.dice)));
  }

  /** Now and then takes a snapshot, and mostly goes back to it in the next step. */
  async useSnapshots(): Promise<void> {
    const { now } = this.history;
    const disks = [...now.values()].filter(({ files }) => files.size > 0);
    const restorable = disks.filter(({ children }) => children.includes(SNAPSHOT));
    const disk = this.dice.pick(restorable.length > 0 ? restorable : disks);
    if (!disk || !this.dice.chance(restorable.length > 0 ? 70 : 30)) return;
    if (restorable.length === 0) return this.#send(addChild(this.dice, disk, now)!);
    const url = below(disk, `snapshots/${SNAPSHOT}`);
    // A restore leaves a volume's config alone, so owners from before its first mount would never be shifted.
    const idmapOf = ({ config }: any) => disk.kind === "volume" && config["volatile.idmap.last"];
    if (idmapOf(await this.server.api("GET", url)) === idmapOf(disk.body)) await this.#send(restore(disk, now));
    if (this.dice.chance(75)) await this.#send([["DELETE", url]]);
  }

  #changeable(now: Survey): Thing[] {
    return [...now.values()].filter(({ url, kind }) => !this.furniture.has(url) || kind === "profile");
  }

  async #act(things: readonly Thing[], now: Survey, actions: readonly [number, Action][]): Promise<void> {
    const requests = this.dice.weighted(actions)(this.dice, this.dice.pick(things)!, now);
    await (requests ? this.#send(requests) : this.#act(things, now, actions));
  }

  async #write(spots: readonly Spot[]): Promise<void> {
    this.history.log.push(...spots.map((spot) => writeAsGuest(spot, this.dice)));
    if (spots.length > 0) this.history.followMeddling(await survey(this.server));
  }

  async #send(requests: readonly Request[]): Promise<void> {
    for (const [method, url, body] of requests) {
      const refusal = await this.server.api(method, url, body).then(
        () => "",
        (error) => (error.status ? ` (refused: ${error.message})` : Promise.reject(error)),
      );
      const shown = JSON.stringify(body, (key, value) =>
        /^(volatile\.|image\.|user\.lxdcdk)/.test(key) ? undefined : value,
      );
      this.history.log.push(`by hand: ${method} ${url} ${shown ?? ""}${refusal}`);
    }
    this.history.followMeddling(await survey(this.server));
  }
}

const SNAPSHOT = "by-hand";
const BUSYBOX = { type: "image", alias: "busybox" };
const stop = (thing: Thing): Request => ["PUT", below(thing, "state"), { action: "stop", force: true }];
const start = (thing: Thing): Request => ["PUT", below(thing, "state"), { action: "start" }];
const hasImage = ({ body }: Thing): boolean => Boolean(body.config["volatile.base_image"]);
const listOf = (thing: Pick<Thing, "kind" | "project" | "pool">): string =>
  urlOf({ ...thing, name: "" }).replace(/\/(\?|$)/, "$1");
const anyName = (dice: Dice, kind: Kind): string => dice.pick([...NAMES[kind], "theirs", "theirs2"])!;

function writableOf({ body }: Thing) {
  const { description, config, devices, profiles, ephemeral, architecture } = structuredClone(body);
  return { description, config, devices, profiles, ephemeral, architecture };
}

const drift: Action = (dice, thing) => {
  const changed = writableOf(thing);
  const { config, devices, profiles } = changed;
  const keys = Object.entries(VOCABULARY[thing.kind]).filter(([each]) => !each.startsWith("features."));
  const [key, values] = dice.pick(keys)!;
  dice.pick<() => unknown>([
    () => (config["user.hand"] = dice.pick(["x", "y"])),
    () => (config[key] = dice.pick(values)),
    () => (config[key] = dice.pick(values)),
    () => delete config[dice.pick(Object.keys(config).filter((each) => /^(user\.[ab]|limits)/.test(each))) ?? ""],
    () => (changed.description = "by hand"),
    () => devices && Object.assign(devices, { hand: { type: "none" } }),
    () => delete devices?.[dice.pick(Object.keys(devices).filter((name) => name !== "root")) ?? ""],
    () => profiles?.reverse(),
  ])();
  return [["PUT", thing.url, changed]];
};

/** Something foreign, which may well use or sit in what a stack owns. */
const create: Action = (dice, used, now) => {
  const project = used.kind === "project" ? used.name : used.project;
  const pool = used.kind === "storage-pool" ? used.name : "default";
  const kind = dice.pick(["instance", "instance", "profile", "volume"] as const);
  const common = { name: anyName(dice, kind), config: { "user.theirs": "1" } };
  if (kind === "volume") return [["POST", listOf({ kind, project, pool }), { ...common, type: "custom" }]];
  const devices = {
    root: { type: "disk", path: "/", pool },
    ...(used.kind === "network" && { eth1: { type: "nic", name: "eth1", network: used.name } }),
    ...(used.kind === "volume" && { d1: { type: "disk", pool: used.pool, source: used.name, path: "/mnt/d1" } }),
  };
  if (kind === "profile") return [["POST", listOf({ kind, project }), { ...common, devices }]];
  const boots = [...now.values()].filter(isRunning).length < 3 && dice.chance(50);
  const profiles = used.kind === "profile" ? [used.name] : [];
  const made = { ...used, url: urlOf({ kind, project, name: common.name }) };
  return [
    ["POST", listOf({ kind, project }), { ...common, devices, profiles, source: boots ? BUSYBOX : { type: "none" } }],
    ...(boots && !now.has(made.url) && dice.chance(50) ? [start(made)] : []),
  ];
};

const copy: Action = (dice, thing) => {
  const { kind, name: original, pool, body } = thing;
  const name = anyName(dice, kind);
  if (kind === "profile") return [["POST", listOf(thing), { name, config: body.config, devices: body.devices }]];
  if (kind === "volume") return [["POST", listOf(thing), { name, source: { type: "copy", name: original, pool } }]];
  if (kind === "instance") return [["POST", listOf(thing), { name, source: { type: "copy", source: original } }]];
  return undefined;
};

const togglePower: Action = (_dice, thing) =>
  hasImage(thing) ? [isRunning(thing) ? stop(thing) : start(thing)] : undefined;

const remove: Action = (_dice, thing) => [...(isRunning(thing) ? [stop(thing)] : []), ["DELETE", thing.url]];

const rename: Action = (dice, thing) => {
  if (thing.kind === "storage-pool") return undefined;
  const stops = isRunning(thing) && !thing.body.ephemeral;
  return [...(stops ? [stop(thing)] : []), ["POST", thing.url, { name: anyName(dice, thing.kind) }]];
};

/** The server deletes these with their parent, and does not warn. */
const addChild: Action = (dice, thing) => {
  if (thing.data) return [["POST", below(thing, "snapshots"), { name: SNAPSHOT }]];
  if (thing.kind !== "network") return undefined;
  return [["POST", below(thing, "forwards"), { listen_address: `198.51.100.${1 + dice.below(200)}` }]];
};

const makeEphemeral: Action = (_dice, thing) =>
  isRunning(thing) ? [["PUT", thing.url, { ...writableOf(thing), ephemeral: true }]] : undefined;

/** Someone else's instance or volume takes the name, and an instance the devices and the power state too. */
const replaceByStranger: Action = (dice, thing, now) => {
  const { kind, name, body } = thing;
  const common = { name, config: { "user.theirs": "1" } };
  const removal = remove(dice, thing, now)!;
  if (kind === "volume") return [...removal, ["POST", listOf(thing), { ...common, type: "custom" }]];
  if (kind !== "instance") return undefined;
  const source = hasImage(thing) ? BUSYBOX : { type: "none" };
  const stranger = { ...common, source, devices: body.devices, profiles: body.profiles };
  return [...removal, ["POST", listOf(thing), stranger], ...(isRunning(thing) ? [start(thing)] : [])];
};

/** The server restores a volume only while no instance that mounts it runs. */
function restore(disk: Thing, now: Survey): Request[] {
  const mounts = ({ body }: Thing) =>
    Object.values<any>(body.expanded_devices).some(({ source, pool }) => source === disk.name && pool === disk.pool);
  const users = [...now.values()].filter((thing) => isRunning(thing) && mounts(thing));
  const kept = disk.kind === "volume" && writableOf(disk);
  return [...users.map(stop), ["PUT", disk.url, { ...kept, restore: SNAPSHOT }], ...users.map(start)];
}
