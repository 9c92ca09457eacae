import { DIRECTORIES, FILES, type Guest, IMAGE_FILE, type Item, isOnMount, MOUNT } from "./blueprint.js";
import type { Dice } from "./dice.js";

/** Edits at random the files, directories and commands that an app declares in its instances. */
export class GuestAuthor {
  #count = 0;

  constructor(private readonly dice: Dice) {}

  add(item: Item, items: readonly Item[]): void {
    const { dice } = this;
    if (!item.image) return;
    const id = `g${this.#count++}`;
    const guest = dice.weighted<() => Guest>([
      [7, () => this.#file(id, item)],
      [1, () => ({ kind: "directory", id, path: `${this.#top(item)}/${dice.pick(DIRECTORIES)}`, ...this.#owner() })],
      [2, () => ({ kind: "command", id, word: this.#word(), trigger: dice.pick(item.guests ?? [])?.id })],
    ])();
    if (isFree(guest, item, items)) item.guests = [...(item.guests ?? []), guest];
  }

  change({ guests = [] }: Item): void {
    const { dice } = this;
    const guest = dice.pick(guests);
    if (guest?.kind === "command") guest.word = this.#word();
    else if (guest?.kind === "file" && dice.chance(65)) guest.content = this.#content();
    else if (guest?.kind === "file" && dice.chance(40)) guest.isWriteOnce = !guest.isWriteOnce;
    else if (guest) Object.assign(guest, this.#owner());
  }

  remove(item: Item): void {
    const guest = this.dice.pick(item.guests ?? []);
    item.guests &&= item.guests.filter((other) => other !== guest);
  }

  #file(id: string, item: Item): Guest {
    const { dice } = this;
    const directory = dice.chance(25) ? `/${dice.pick(DIRECTORIES)}` : "";
    const path = dice.chance(6) ? IMAGE_FILE : `${this.#top(item)}${directory}/${dice.pick(FILES)}`;
    return { kind: "file", id, path, content: this.#content(), isWriteOnce: dice.chance(45), ...this.#owner() };
  }

  /** A plan refuses to write on the mount of a stopped instance. */
  #top({ devices, running }: Item): string {
    return this.dice.chance(devices?.d1 && running === true ? 75 : 4) ? MOUNT : "/srv";
  }

  #owner(): { uid: number; mode: string } {
    return { uid: this.dice.pick([0, 0, 1000]), mode: this.dice.pick(["0755", "0750"]) };
  }

  #content(): string {
    return `code ${String(this.#count++).padStart(7, "0")}\n`;
  }

  #word(): string {
    return `run${this.#count++}`;
  }
}

/**
 * Two instances that declare one file of a shared volume would undo each other's work in every deploy. One that makes
 * a directory there on the way to its file would take it from another that declares that directory.
 */
export function isFree(guest: Guest, item: Item, items: readonly Item[]): boolean {
  if (guest.kind === "command") return true;
  const pathsIn = ({ guests = [] }: Item) =>
    guests.flatMap((it) => (it === guest || it.kind === "command" ? [] : it.path));
  const elsewhere = isOnMount(guest.path) ? items.filter((other) => other !== item).flatMap(pathsIn) : [];
  const overlaps = (path: string) => `${path}/`.startsWith(`${guest.path}/`) || guest.path.startsWith(`${path}/`);
  return !pathsIn(item).includes(guest.path) && !elsewhere.some(overlaps);
}
