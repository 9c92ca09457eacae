import { posix } from "node:path";
import { hasToken } from "../../synth/tokens.js";
import type { ResourceBuilder } from "../builder.js";
import { type Shape, satisfying } from "../props.js";

/** The normalized form of a path in the guest, or `undefined` if no file or directory can be declared there. */
export function normalPath(path: unknown): string | undefined {
  if (typeof path !== "string" || !path.startsWith("/") || path.includes("\0") || hasToken(path)) return undefined;
  return posix.resolve(path) === "/" ? undefined : posix.resolve(path);
}

export const guestPath = satisfying(
  'an absolute path below "/" that is known at synthesis',
  (path) => normalPath(path) !== undefined,
);

export const numericId = satisfying(
  "a numeric id, such as 1000",
  (id) => Number.isInteger(id) && Number(id) >= 0 && Number(id) < 2 ** 32 - 1,
);

export const fileMode = satisfying('a mode such as 0o644 or "0644"', (mode) =>
  typeof mode === "string" ? /^(0o|0)?[0-7]{3,4}$/.test(mode) : Number.isInteger(mode) && Number(mode) >= 0,
);

export function modeBits(mode: number | string): number {
  return typeof mode === "number" ? mode : Number.parseInt(mode.replace("0o", ""), 8);
}

/** The mode as four octal digits. */
export function modeText(mode: number | string): string {
  return modeBits(mode).toString(8).padStart(4, "0");
}

/** Reports a number such as 644, whose decimal digits were probably meant as octal ones. */
export function checkMode(builder: ResourceBuilder, mode: number | string | undefined, field: string): void {
  if (typeof mode !== "number" || !isAmbiguous(mode)) return;
  const mend = /^[0-7]{3,4}$/.test(String(mode))
    ? `Write the mode as a string, such as "${String(mode).padStart(4, "0")}".`
    : 'Write the mode as a string, such as "0644".';
  builder.error(field, `The number ${mode} is ${modeText(mode)} in octal, which is unlikely to be meant.`, mend);
}

export function isAmbiguous(mode: number): boolean {
  if (mode === 0o777) return false;
  if (mode > 0o7777 || (mode > 0o777 && mode <= 777)) return true;
  // In the modes that people use, the owner may do all that the group may, and the group all that others may.
  const digits = /^[1-7]?([4-7])([014-7])([014-7])$/.exec(String(mode));
  const [owner = 0, group = 0, others = 0] = digits?.slice(1).map(Number) ?? [];
  return digits !== null && (owner | group) === owner && (group | others) === group;
}

/** Whom a file or directory belongs to. Names are looked up in the guest's `/etc/passwd` and `/etc/group`. */
export interface OwnerProps {
  /**
   * The id of the owner.
   * @default 0
   */
  readonly uid?: number;
  /**
   * The id of the group.
   * @default 0
   */
  readonly gid?: number;
  /**
   * The name of the owner, in place of `uid`.
   * @default none
   */
  readonly owner?: string;
  /**
   * The name of the group, in place of `gid`.
   * @default none
   */
  readonly group?: string;
}

const accountName = satisfying(
  'a name such as "www-data"',
  (name) => typeof name === "string" && /^(?!\d+$)[^:\s]+$/.test(name) && !hasToken(name),
);

export const OWNER_PROPS: Shape = { uid: numericId, gid: numericId, owner: accountName, group: accountName };

export function renderOwner(builder: ResourceBuilder, props: OwnerProps): void {
  for (const [id, name] of [
    ["uid", "owner"],
    ["gid", "group"],
  ] as const) {
    if (props[name] === undefined) builder.spec[id] = props[id] ?? 0;
    else if (props[id] === undefined) builder.spec[name] = props[name];
    else builder.error(name, `This and \`${id}\` say the same thing.`, "Keep one of them.");
  }
}
