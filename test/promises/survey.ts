import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { TestServer } from "../support/servers.js";
import { type Item, isOnMount, type Kind, MOUNT } from "./blueprint.js";
import { type Entry, type Files, filesOnRootDisk, filesOnVolume, WITNESS } from "./disks.js";

// What is on a server, read without any of the engine's code.

export interface Place {
  readonly kind: string;
  readonly project?: string | null;
  readonly pool?: string | null;
  readonly name: string;
}

export interface Thing extends Place {
  readonly kind: Kind;
  readonly url: string;
  readonly body: any;
  /** The content of a file on the disk of an instance or a volume, which tells it from any successor. */
  readonly data?: string;
  /** Where the disk of an instance or a volume is on this machine. */
  readonly folder?: string;
  readonly files: Files;
  /** The names of its snapshots, or the addresses of its forwards. No app here declares either. */
  readonly children: readonly string[];
}

/** A path on the root disk of an instance, or on a volume. */
export interface Spot {
  readonly disk: Thing;
  readonly path: string;
}

export type Survey = ReadonlyMap<string, Thing>;

export function urlOf({ kind, project, pool, name }: Place): string {
  const list = kind === "volume" ? `storage-pools/${pool}/volumes/custom` : `${kind}s`;
  const isInProject = kind === "volume" || kind === "profile" || kind === "instance";
  return `/1.0/${list}/${name}${isInProject ? `?project=${project ?? "default"}` : ""}`;
}

export const below = ({ url }: Pick<Thing, "url">, part: string): string =>
  url.replace(/\?|$/, (mark) => `/${part}${mark}`);

/** Where a declared item lands, given the features that its project has. */
export function landingOf(item: Pick<Item, "kind" | "project" | "pool" | "name">, survey: Survey): string {
  const feature = { profile: "features.profiles", volume: "features.storage.volumes" }[item.kind as string];
  const config = survey.get(urlOf({ kind: "project", name: item.project ?? "default" }))?.body.config;
  return urlOf(feature && config?.[feature] !== "true" ? { ...item, project: "default" } : item);
}

/** Where a path in a guest is stored while its instance runs. */
export function locate(instance: Thing, path: string, survey: Survey): Spot | undefined {
  const mount = Object.values<any>(instance.body.expanded_devices).find((device) => device.path === MOUNT);
  if (!mount || !isOnMount(path)) return { disk: instance, path };
  const volume = { kind: "volume", project: instance.project!, pool: mount.pool, name: mount.source } as const;
  const disk = survey.get(landingOf(volume, survey));
  return disk && { disk, path: path.slice(MOUNT.length) };
}

export const entryAt = (spot: Spot | undefined): Entry | undefined => spot?.disk.files.get(spot.path);

/** A survey leaves out leases, histories and kept instances, so a disk that a rebuild keeps counts as lost. */
export const isOwnRecord = (nameOrUrl: string): boolean => /lxdcdk-(lease|history)-|-kept-[\da-f]{6}/.test(nameOrUrl);

export async function survey(server: TestServer): Promise<Survey> {
  const list = async (kind: Kind, project?: string, pool?: string): Promise<Thing[]> => {
    const path = urlOf({ kind, project, pool, name: "" }).replace(/\/(\?|$)/, "?recursion=1&");
    const bodies: any[] = (await server.api("GET", path)) ?? [];
    const things = bodies
      .filter(({ name, managed }) => managed !== false && !name.includes("/") && !isOwnRecord(name))
      .map(async (body) => {
        const place = { kind, project, pool, name: body.name };
        const url = urlOf(place);
        const hasChildren = kind === "instance" || kind === "volume" || kind === "network";
        const urls =
          hasChildren && (await server.api("GET", below({ url }, kind === "network" ? "forwards" : "snapshots")));
        const children = (urls || [])
          .map((child: string) => basename(child.split("?")[0]!))
          .filter((name: string) => !name.startsWith("lxdcdk-"))
          .sort();
        return { ...place, url, body, children, ...diskOf(server, place, body) };
      });
    return Promise.all(things);
  };
  const [projects, pools, networks] = await Promise.all([list("project"), list("storage-pool"), list("network")]);
  const contents = projects.flatMap(({ name, body: { config } }) => [
    list("instance", name),
    ...(config["features.profiles"] === "true" ? [list("profile", name)] : []),
    ...(config["features.storage.volumes"] === "true" ? pools.map((pool) => list("volume", name, pool.name)) : []),
  ]);
  const things = [projects, pools, networks, ...(await Promise.all(contents))].flat();
  return new Map(things.sort((one, other) => (one.url < other.url ? -1 : 1)).map((thing) => [thing.url, thing]));
}

/** Plants a witness on a disk that has none yet. */
function diskOf(
  server: TestServer,
  { kind, project, pool, name }: Place,
  body: any,
): Pick<Thing, "data" | "folder" | "files"> {
  if (kind !== "volume" && kind !== "instance") return { files: new Map() };
  const pools = join(server.sandbox.dir, "server", "storage-pools");
  const root: any = Object.values(body.expanded_devices ?? {}).find((device: any) => device.path === "/");
  const folder =
    kind === "volume"
      ? join(pools, pool!, "custom", `${project}_${name}`)
      : join(pools, root.pool, "containers", project === "default" ? name : `${project}_${name}`, "rootfs");
  // LXD gives an empty instance no rootfs.
  if (!existsSync(folder)) mkdirSync(folder);
  const file = join(folder, WITNESS);
  if (!existsSync(file)) writeFileSync(file, randomUUID());
  const files = kind === "volume" ? filesOnVolume(folder) : filesOnRootDisk(folder);
  return { data: readFileSync(file, "utf8"), folder, files };
}

/** What a user can set on a resource, by the paths that a plan uses, joined by spaces. */
export function settingsOf({ description, config, devices, profiles, ephemeral }: any): Map<string, unknown> {
  const entries: [string, unknown][] = [
    ...Object.entries({ description, ephemeral, profiles: profiles?.length ? profiles : undefined }),
    ...Object.entries(config ?? {}).map(([key, value]): [string, unknown] => [`config ${key}`, value]),
    ...Object.entries(devices ?? {}).flatMap(([name, device]) =>
      Object.entries(device as object).map(([key, value]): [string, unknown] => [`devices ${name} ${key}`, value]),
    ),
  ];
  return new Map(entries.filter(([id, value]) => value && !/^config (volatile\.|image\.|user\.lxdcdk)/.test(id)));
}

export const markerOf = (thing: Thing | undefined): string | undefined => thing?.body.config["user.lxdcdk"];

export const isRunning = ({ body }: Thing): boolean => body.status === "Running";

/** A daemon goes on with what it was asked before its client was cut off. */
export async function untilIdle(server: TestServer): Promise<void> {
  const projects: { name: string }[] = await server.api("GET", "/1.0/projects?recursion=1");
  const operations = () => projects.map(({ name }) => server.api("GET", `/1.0/operations?project=${name}`));
  while ((await Promise.all(operations())).some(({ running, pending }) => running || pending)) await setTimeout(50);
}

/** Brings a server back to how it was, whatever a sequence left on it. */
export async function restore(server: TestServer, original: Survey): Promise<void> {
  const things = [...(await survey(server)).values()];
  for (const { name: project } of things.filter(({ kind }) => kind === "project")) {
    for (const list of ["instances", "profiles"]) {
      const urls: string[] = await server.api("GET", `/1.0/${list}?project=${project}`);
      for (const url of urls.filter(isOwnRecord)) await server.api("DELETE", `${url.split("?")[0]}?project=${project}`);
    }
  }
  for (const kind of ["instance", "profile", "volume", "network", "project", "storage-pool"]) {
    for (const thing of things.filter((each) => each.kind === kind)) {
      const kept = original.get(thing.url)?.body;
      if (isRunning(thing)) await server.api("PUT", thing.url.replace("?", "/state?"), { action: "stop", force: true });
      if (kind === "profile" && thing.name === "default") await server.api("PUT", thing.url, kept ?? {});
      else if (!kept && !(isRunning(thing) && thing.body.ephemeral)) await server.api("DELETE", thing.url);
    }
  }
}
