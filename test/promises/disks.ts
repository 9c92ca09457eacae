import { existsSync, lstatSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { COMMAND_LOG, IMAGE_FILE, MOUNT } from "./blueprint.js";

// Every pool here is a plain folder, so the files of instances and volumes can be read from outside, also while stopped.

export interface Entry {
  /** Absent for a directory. */
  readonly content?: string;
  readonly mode: number;
  /** As the guest sees it. */
  readonly uid: number;
}

/** By path from the top of the disk, with a leading slash. */
export type Files = ReadonlyMap<string, Entry>;

/** The file that tells a disk from any successor. */
export const WITNESS = "witness";

/** The host's id for the guest's root. The server shifts a volume's owners when it first mounts it. */
export const rootIdOf = (folder: string): number => lstatSync(folder).uid;

export const filesOnVolume = (folder: string): Files => new Map(below(folder, ""));

/** Leaves out what the image and the boot put there. */
export function filesOnRootDisk(folder: string): Files {
  return new Map([...below(folder, "/srv"), ...below(folder, MOUNT), ...entriesAt(folder, IMAGE_FILE)]);
}

function below(folder: string, path: string): [string, Entry][] {
  const names = existsSync(join(folder, path)) ? readdirSync(join(folder, path)).sort() : [];
  return names.filter((name) => name !== WITNESS).flatMap((name) => entriesAt(folder, `${path}/${name}`));
}

function entriesAt(folder: string, path: string): [string, Entry][] {
  const stats = lstatSync(join(folder, path), { throwIfNoEntry: false });
  if (!stats) return [];
  const entry = { mode: stats.mode & 0o7777, uid: stats.uid - rootIdOf(folder) };
  if (stats.isDirectory()) return [[path, entry], ...below(folder, path)];
  return [[path, { ...entry, content: readFileSync(join(folder, path), "utf8") }]];
}

/** The lines that declared commands have left. */
export const runsIn = (files: Files): string[] => files.get(COMMAND_LOG)?.content?.trim().split("\n") ?? [];
