import { appendFileSync, chownSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { COMMAND_LOG, DIRECTORIES, FILES, IMAGE_FILE } from "./blueprint.js";
import type { Dice } from "./dice.js";
import { type Entry, rootIdOf } from "./disks.js";
import type { Spot, Thing } from "./survey.js";

/** No declared content has this word. */
const SIGNATURE = "guest";

export const isGuestWritten = ({ content }: Entry): boolean => content?.includes(SIGNATURE) === true;

/** A file that is on a disk, or one that the code may come to declare there. */
export function anySpotOn(disk: Thing, dice: Dice): Spot {
  const present = [...disk.files].filter(([path, { content }]) => content !== undefined && path !== COMMAND_LOG);
  const existing = dice.chance(70) && dice.pick(present.filter(([path]) => path !== IMAGE_FILE || dice.chance(30)));
  if (existing) return { disk, path: existing[0] };
  const directory = dice.chance(25) ? `/${dice.pick(DIRECTORIES)}` : "";
  return { disk, path: `${disk.kind === "instance" ? "/srv" : ""}${directory}/${dice.pick(FILES)}` };
}

/** Changes a file as a program in a guest would, and says how. It goes through the pool's folder, which takes no time. */
export function writeAsGuest({ disk, path }: Spot, dice: Dice): string {
  const folder = disk.folder!;
  const file = join(folder, path);
  const verb = dice.weighted([
    [6, "overwrites"],
    [3, "appends to"],
    [1, "deletes"],
  ]);
  // As long as a declared content, so that the size does not give the change away.
  const content = `${SIGNATURE} ${String(dice.below(1e6)).padStart(6, "0")}\n`;
  const owner = rootIdOf(folder) + dice.pick([0, 0, 1000]);
  if (verb === "deletes") rmSync(file, { force: true });
  else {
    const made = [dirname(file), file].filter((each) => !existsSync(each));
    mkdirSync(dirname(file), { recursive: true });
    (verb === "overwrites" ? writeFileSync : appendFileSync)(file, content);
    for (const each of made) chownSync(each, owner, owner);
  }
  return `a guest ${verb} ${path} on ${disk.url}`;
}
