import type { TestServer } from "../support/servers.js";
import { type Kind, NAMES, VOCABULARY } from "./blueprint.js";
import type { Dice } from "./dice.js";
import { isRunning, type Survey, type Thing, urlOf } from "./survey.js";

type Request = readonly [method: string, url: string, body?: object];

/** Changes a server by hand at random, and says what it did. The server may refuse. */
export async function meddle(server: TestServer, dice: Dice, now: Survey, furniture: Survey): Promise<string> {
  const things = [...now.values()].filter(({ url, kind }) => !furniture.has(url) || kind === "profile");
  const thing = dice.pick([...things, ...things.filter(({ kind }) => kind === "instance")])!;
  const request = dice.weighted([
    [6, drift],
    [3, create],
    [2, copy],
    [3, togglePower],
    [2, remove],
    [1, rename],
    [1, snapshot],
  ])(dice, thing, now);
  if (!request) return meddle(server, dice, now, furniture);
  const [method, url, body] = request;
  if (method === "DELETE" && isRunning(thing)) await server.api("PUT", below(thing, "state"), FORCED_STOP);
  const refusal = await server.api(method, url, body).then(
    () => "",
    (error) => (error.status ? ` (refused: ${error.message})` : Promise.reject(error)),
  );
  const shown = JSON.stringify(body, (key, value) =>
    /^(volatile\.|image\.|user\.lxdcdk)/.test(key) ? undefined : value,
  );
  return `${method} ${url} ${shown ?? ""}${refusal}`;
}

const FORCED_STOP = { action: "stop", force: true };
const below = ({ url }: Thing, part: string): string => url.replace(/\?|$/, (mark) => `/${part}${mark}`);
const listOf = (thing: Pick<Thing, "kind" | "project" | "pool">): string =>
  urlOf({ ...thing, name: "" }).replace(/\/(\?|$)/, "$1");
const anyName = (dice: Dice, kind: Kind): string => dice.pick([...NAMES[kind], "theirs", "theirs2"])!;

function drift(dice: Dice, { kind, url, body }: Thing): Request {
  const { description, config, devices, profiles, ephemeral, architecture } = structuredClone(body);
  const changed = { description, config, devices, profiles, ephemeral, architecture };
  const [key, values] = dice.pick(Object.entries(VOCABULARY[kind]).filter(([each]) => !each.startsWith("features.")))!;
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
  return ["PUT", url, changed];
}

/** Something foreign, which may well use or sit in what a stack owns. */
function create(dice: Dice, used: Thing, now: Survey): Request {
  const project = used.kind === "project" ? used.name : used.project;
  const pool = used.kind === "storage-pool" ? used.name : "default";
  const kind = dice.pick(["instance", "instance", "profile", "volume"] as const);
  const common = { name: anyName(dice, kind), config: { "user.theirs": "1" } };
  if (kind === "volume") return ["POST", listOf({ kind, project, pool }), { ...common, type: "custom" }];
  const devices = {
    root: { type: "disk", path: "/", pool },
    ...(used.kind === "network" && { eth1: { type: "nic", name: "eth1", network: used.name } }),
    ...(used.kind === "volume" && { d1: { type: "disk", pool: used.pool, source: used.name, path: "/mnt/d1" } }),
  };
  const runsFew = [...now.values()].filter(isRunning).length < 2;
  const source = runsFew && dice.chance(50) ? { type: "image", alias: "busybox" } : { type: "none" };
  const profiles = used.kind === "profile" ? [used.name] : [];
  return ["POST", listOf({ kind, project }), { ...common, devices, ...(kind === "instance" && { source, profiles }) }];
}

function copy(dice: Dice, thing: Thing): Request | undefined {
  const { kind, name: original, pool, body } = thing;
  const name = anyName(dice, kind);
  if (kind === "profile") return ["POST", listOf(thing), { name, config: body.config, devices: body.devices }];
  if (kind === "volume") return ["POST", listOf(thing), { name, source: { type: "copy", name: original, pool } }];
  if (kind === "instance") return ["POST", listOf(thing), { name, source: { type: "copy", source: original } }];
  return undefined;
}

function togglePower(_dice: Dice, thing: Thing): Request | undefined {
  if (!thing.body.config["volatile.base_image"]) return undefined;
  return ["PUT", below(thing, "state"), isRunning(thing) ? FORCED_STOP : { action: "start" }];
}

function remove(_dice: Dice, { url }: Thing): Request {
  return ["DELETE", url];
}

function rename(dice: Dice, { kind, url }: Thing): Request | undefined {
  return kind === "storage-pool" ? undefined : ["POST", url, { name: anyName(dice, kind) }];
}

function snapshot(_dice: Dice, thing: Thing): Request | undefined {
  return thing.data ? ["POST", below(thing, "snapshots"), { name: "by-hand" }] : undefined;
}
