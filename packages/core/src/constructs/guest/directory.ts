import { readdirSync, realpathSync, statSync } from "node:fs";
import { join, posix, sep } from "node:path";
import type { Construct } from "constructs";
import picomatch from "picomatch";
import * as z from "zod/mini";
import { CATALOG } from "../../catalog/index.js";
import { MOST_PER_INSTANCE } from "../../synth/guest-order.js";
import type { ResourceBuilder } from "../builder.js";
import type { LifecycleProps } from "../lifecycle.js";
import { absolutePath, localPath } from "../local-files.js";
import { fixedText, flag } from "../props.js";
import { kindTest } from "../resource.js";
import {
  checkMode,
  fileMode,
  guestPath,
  isAmbiguous,
  modeBits,
  modeText,
  normalPath,
  OWNER_PROPS,
  type OwnerProps,
  renderOwner,
} from "./attributes.js";
import { GuestFile } from "./file.js";
import { defineGuestKind, InGuest } from "./in-guest.js";

export interface GuestDirectoryProps extends OwnerProps, Omit<LifecycleProps, "drift"> {
  /** The absolute path in the guest. Missing parents are created. */
  readonly path: string;
  /**
   * A folder on this machine, which is read when the construct is made. A relative path starts where lxdcdk is run.
   * @default none: only the directory itself is made
   */
  readonly source?: string | URL;
  /**
   * The `text` of every file, or globs below `source` for the files that have `text: true`.
   * @default every byte is kept, and a script that could not run is an error
   */
  readonly text?: boolean | readonly string[];
  /**
   * Whether the files are executable, or globs below `source` for those that are. Windows has no such bit, so with
   * this an app gives the same manifest on every system.
   * @default as on this machine
   */
  readonly executable?: boolean | readonly string[];
  /**
   * The permissions of the directory and of those in it.
   * @default "0755"
   */
  readonly mode?: number | string;
  /**
   * The permissions of the files. Whoever may read an executable one may also run it.
   * @default "0644"
   */
  readonly fileMode?: number | string;
}

const KIND = defineGuestKind(CATALOG["guest-directory"], {
  required: { path: guestPath },
  props: {
    source: localPath,
    text: z.union([flag, z.array(fixedText)]),
    executable: z.union([flag, z.array(fixedText)]),
    mode: fileMode,
    fileMode,
    ...OWNER_PROPS,
  },
});

/**
 * A directory in an instance, with a copy of a folder on this machine.
 * @example
 * new GuestDirectory(web, "uploads", { path: "/srv/uploads", owner: "www-data", mode: "0750" });
 */
export class GuestDirectory extends InGuest<GuestDirectoryProps> {
  static override readonly is = kindTest<GuestDirectory>(KIND);

  readonly #problems: string[] = [];

  constructor(scope: Construct, id: string, props: GuestDirectoryProps) {
    super(scope, id, props, KIND, normalPath(props?.path));
    // A mistake in the properties is reported once, and not again for each file.
    if (props?.source === undefined || !KIND.schema.safeParse(props).success) return;
    if ([props.mode, props.fileMode].some((mode) => typeof mode === "number" && isAmbiguous(mode))) return;
    this.#addTree(absolutePath(props.source), props);
  }

  protected override renderSpec(builder: ResourceBuilder, props: GuestDirectoryProps): void {
    for (const problem of this.#problems) builder.error("source", problem);
    checkMode(builder, props.mode, "mode");
    checkMode(builder, props.fileMode, "fileMode");
    builder.spec.mode = modeText(props.mode ?? 0o755);
    renderOwner(builder, props);
  }

  #addTree(source: string, props: GuestDirectoryProps): void {
    const { path: _path, source: _source, text, executable, mode, fileMode = 0o644, movedFrom, ...shared } = props;
    const [isText, isExecutable] = [selectorOf(text), selectorOf(executable)];
    const textOf = (file: string) => (typeof text === "object" ? isText(file) || undefined : text);
    const plain = modeBits(fileMode);
    const runnable = plain | ((plain & 0o444) >> 2);
    let entries = 0;

    /** `ancestors` holds the real path of each folder from the source down to this one. */
    const addFolder = (folder: GuestDirectory, below: string, ancestors: readonly string[]): void => {
      for (const name of readdirSync(join(source, below)).sort()) {
        if (++entries > MOST_PER_INSTANCE) return;
        const relative = posix.join(below, name);
        const local = join(source, relative);
        this.#attempt(local, () => {
          const real = realpathSync.native(local);
          if (ancestors.includes(real)) throw new Error("it is a link to a folder that holds it");
          if (!real.startsWith(`${ancestors[0]}${sep}`)) throw new Error("it is a link that leads out of the source");
          const id = idOf(name);
          const common = {
            ...shared,
            path: `${folder.name}/${name}`,
            movedFrom: movedFrom && `${movedFrom}/${idOf(relative)}`,
          };
          const stats = statSync(real);
          if (stats.isDirectory()) {
            addFolder(new GuestDirectory(folder, id, { ...common, mode }), relative, [...ancestors, real]);
          } else {
            const own = {
              source: local,
              text: textOf(relative),
              mode: modeText((isExecutable(relative) ?? stats.mode & 0o100) ? runnable : plain),
            };
            new GuestFile(folder, id, { ...common, ...own });
          }
        });
      }
    };
    this.#attempt(source, () => addFolder(this, "", [realpathSync.native(source)]));
  }

  #attempt(local: string, read: () => void): void {
    try {
      read();
    } catch (error) {
      this.#problems.push(`Cannot copy ${local}: ${(error as Error).message}.`);
    }
  }
}

/** Applies a property that is a flag for all files, or globs for some. */
function selectorOf(setting: boolean | readonly string[] | undefined): (file: string) => boolean | undefined {
  return typeof setting === "object" ? picomatch([...setting], { dot: true }) : () => setting;
}

/** A construct id that depends on the file's name alone, and that no other name has. */
function idOf(name: string): string {
  return name.replace(/[%\p{Cc}]/gu, encodeURIComponent);
}
