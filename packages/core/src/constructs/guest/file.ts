import type { Construct } from "constructs";
import * as z from "zod/mini";
import { CATALOG } from "../../catalog/index.js";
import { holdsSecret } from "../../manifest/index.js";
import type { ResourceBuilder } from "../builder.js";
import type { LifecycleProps } from "../lifecycle.js";
import {
  absolutePath,
  decodeText,
  fileHolding,
  localPath,
  readHead,
  reading,
  readText,
  sizeOf,
} from "../local-files.js";
import { flag, satisfying, text } from "../props.js";
import { kindTest, type ProjectScopedProps, Resource } from "../resource.js";
import type { IVolume } from "../volume.js";
import {
  checkMode,
  fileMode,
  guestPath,
  modeText,
  normalPath,
  OWNER_PROPS,
  type OwnerProps,
  renderOwner,
} from "./attributes.js";
import { defineGuestKind, InGuest } from "./in-guest.js";

export interface GuestFileProps extends OwnerProps, Omit<LifecycleProps, "drift"> {
  /** The absolute path in the guest. Missing parents are created. */
  readonly path: string;
  /**
   * What the file holds. Text may contain secrets and other tokens.
   * @default the bytes of `source`
   */
  readonly content?: string | Uint8Array;
  /**
   * A file on this machine. A relative path starts where lxdcdk is run.
   * @default none: give `content`
   */
  readonly source?: string | URL;
  /**
   * `true` drops a byte-order mark and turns CRLF into LF. `false` keeps every byte, even in a script.
   * @default every byte is kept, and a script that could not run is an error
   */
  readonly text?: boolean;
  /**
   * The permissions, as `0o644` or `"0644"`.
   * @default "0644", or "0600" if `content` holds a secret
   */
  readonly mode?: number | string;
}

const DEFINITION = {
  required: { path: guestPath },
  props: {
    content: z.union([text, satisfying("a Uint8Array", (content) => content instanceof Uint8Array)]),
    source: localPath,
    text: flag,
    mode: fileMode,
    ...OWNER_PROPS,
  },
};

const KIND = defineGuestKind(CATALOG["guest-file"], DEFINITION);

const MAX_CONTENT_BYTES = 16 * 1024 * 1024;

/**
 * A file in an instance.
 * @example
 * new GuestFile(web, "env", { path: "/etc/shop.env", content: `GATEWAY=${network.ipv4Gateway}\n` });
 */
export class GuestFile extends InGuest<GuestFileProps> {
  static override readonly is = kindTest<GuestFile>(KIND);

  readonly #givesContent: boolean;

  constructor(scope: Construct, id: string, props: GuestFileProps) {
    super(scope, id, withOwnBytes(props), KIND, normalPath(props?.path));
    this.#givesContent = givesContent(props);
  }

  protected override renderSpec(builder: ResourceBuilder, props: GuestFileProps): void {
    renderFile(builder, props, this.#givesContent);
  }
}

export interface VolumeFileProps extends Omit<GuestFileProps, "path" | "owner" | "group">, ProjectScopedProps {
  /** The volume that holds it. */
  readonly volume: IVolume;
  /** The path from the root of the volume, such as `"/index.html"`. Missing parents are created. */
  readonly path: string;
}

const IN_VOLUME = defineGuestKind(CATALOG["volume-file"], { ...DEFINITION, without: ["owner", "group"] });

/**
 * A file in a custom volume, which no instance needs to mount. It needs the API extension `file_storage_volume`, as in
 * Incus 7.
 * @example
 * new VolumeFile(stack, "index", { volume, path: "/index.html", content: "<h1>Shop</h1>" });
 */
export class VolumeFile extends Resource<VolumeFileProps & { readonly name?: string }> {
  static override readonly is = kindTest<VolumeFile>(IN_VOLUME);

  readonly #givesContent: boolean;

  constructor(scope: Construct, id: string, props: VolumeFileProps) {
    super(scope, id, { ...withOwnBytes(props), name: normalPath(props?.path) }, IN_VOLUME);
    this.#givesContent = givesContent(props);
  }

  protected override render(builder: ResourceBuilder, props: VolumeFileProps): void {
    renderFile(builder, props, this.#givesContent);
  }
}

/** The caller may go on to reuse its buffer. */
function withOwnBytes<Props extends GuestFileProps>(props: Props): Props {
  return props?.content instanceof Uint8Array ? { ...props, content: new Uint8Array(props.content) } : props;
}

/** It is asked of the properties as given, since those of the wrong shape are reported and left out of `render`. */
function givesContent(props: GuestFileProps | undefined): boolean {
  return props?.content !== undefined || props?.source !== undefined;
}

function renderFile(builder: ResourceBuilder, props: GuestFileProps, givesContent: boolean): void {
  const { content, source } = props;
  if (!givesContent || (content !== undefined && source !== undefined)) {
    builder.error("content", "A file needs either `content` or `source`, and not both.");
  } else if (content !== undefined && Buffer.byteLength(content) > MAX_CONTENT_BYTES) {
    const message = `This is ${Buffer.byteLength(content)} bytes, and the limit is ${MAX_CONTENT_BYTES / 2 ** 20} MiB.`;
    builder.error("content", message, "Save it in a file, and give that as `source`.");
  } else if (typeof content === "string") renderString(builder, content, props);
  else if (content) reading(builder, "content", "the content", () => renderBytes(builder, content, props));
  else if (source) {
    const file = absolutePath(source);
    reading(builder, "source", file, () => renderSource(builder, file, props));
  }
  if (props.path.endsWith("/")) builder.error("path", "The path ends with a slash.", "Add the name of the file.");
  checkMode(builder, props.mode, "mode");
  builder.spec.mode = modeText(props.mode ?? (holdsSecret(builder.spec.content) ? 0o600 : 0o644));
  renderOwner(builder, props);
}

function renderString(builder: ResourceBuilder, content: string, props: GuestFileProps): void {
  if (props.text === undefined) checkScript(builder, content, "content");
  builder.spec.content = builder.text(props.text ? unixText(content) : content, "content");
}

function renderBytes(builder: ResourceBuilder, bytes: Uint8Array, props: GuestFileProps): void {
  if (props.text) builder.spec.content = unixText(decodeText(bytes));
  else renderAsset(builder, fileHolding(bytes), "content", props);
}

function renderSource(builder: ResourceBuilder, file: string, props: GuestFileProps): void {
  if (props.text) builder.spec.content = unixText(readText(file, MAX_CONTENT_BYTES));
  else renderAsset(builder, file, "source", props);
}

function renderAsset(builder: ResourceBuilder, file: string, field: string, props: GuestFileProps): void {
  builder.spec.size = sizeOf(file);
  if (props.text === undefined) checkScript(builder, readHead(file).toString(), field);
  builder.spec.asset = builder.asset(file, field);
}

function unixText(content: string): string {
  return content.replace(/^\ufeff/, "").replaceAll("\r\n", "\n");
}

/** The kernel takes the `#!` line literally. Only that line counts, since some scripts carry an archive. */
function checkScript(builder: ResourceBuilder, head: string, field: string): void {
  const causes = [
    head.startsWith("\ufeff#!") && "a byte-order mark",
    /^\ufeff?#![^\n]*\r\n/.test(head) && "CRLF line endings",
  ].filter(Boolean);
  if (causes.length === 0) return;
  const mend = "Say `text: true` to have that mended, or `text: false` to keep the bytes as they are.";
  builder.error(field, `This script has ${causes.join(" and ")}, so it would not run.`, mend);
}
