// A service with data, for the tests of going back.
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { Container, type ContainerProps, GuestCommand, GuestFile, Volume, type VolumeProps } from "@lxdcdk/core";
import type { Define } from "./deployer.js";
import type { TestServer } from "./servers.js";

export interface Shop {
  /** The content of its config file, whose change runs `reload`. */
  readonly conf?: string;
  /** The script of a command that runs once, and again whenever it is edited. */
  readonly migration?: string;
  readonly container?: ContainerProps;
  readonly volume?: Partial<VolumeProps>;
}

/** The container has the stack's name, and mounts the volume `<stack>-data` at /data. Each command logs its run in /runs. */
export function shop({ conf = "one", migration = "true", container, volume }: Shop = {}): Define {
  return (stack) => {
    const name = stack.node.id;
    const data = new Volume(stack, "data", { name: `${name}-data`, pool: "default", ...volume });
    const db = new Container(stack, "db", {
      name,
      image: "busybox",
      mounts: { data: { volume: data, path: "/data" } },
      ...container,
    });
    const file = new GuestFile(db, "conf", { path: "/etc/shop.conf", content: conf });
    const logged = (word: string, script = "true") => ["sh", "-c", `echo ${word} >>/runs; ${script}`];
    new GuestCommand(db, "reload", { command: logged("reload"), triggers: [file] });
    const seed = "[ -e /data/rows ] || { head -c 300000 /dev/urandom >/data/rows; chown 70:71 /data/rows; }";
    const init = new GuestCommand(db, "init", { command: logged("init", seed) });
    new GuestCommand(db, "migrate", { command: logged("migrate", migration) }).node.addDependency(init);
  };
}

export const CORRUPT = "echo garbage >/data/rows; chown 0:0 /data/rows";

/** The checksum and the owner of the shop's data. */
export function dataOf(server: TestServer, name: string, project?: string): Promise<string> {
  return server.sh(name, "md5sum /data/rows; stat -c %u:%g /data/rows", project);
}

/** The commands that have run on the shop's root disk, sorted. */
export async function runsIn(server: TestServer, name: string, project?: string): Promise<string[]> {
  return (await server.sh(name, "sort /runs", project)).split("\n");
}

/** The path of a folder that does not exist yet, and goes with the sandbox. */
export function newFolder({ sandbox }: TestServer): string {
  return join(mkdtempSync(join(sandbox.dir, "backup-")), "backup");
}

/** The names of the instances and custom volumes whose names hold a text, in any project and pool. */
export async function namesWith(server: TestServer, text: string): Promise<string[]> {
  const pools: string[] = await server.api("GET", "/1.0/storage-pools");
  const lists = ["/1.0/instances", ...pools.map((pool) => `${pool}/volumes/custom`)];
  const found = await Promise.all(lists.map((list) => server.api("GET", `${list}?recursion=1&all-projects=true`)));
  return found
    .flat()
    .map(({ name }) => name)
    .filter((name) => name.includes(text) && !name.includes("/"))
    .sort();
}
