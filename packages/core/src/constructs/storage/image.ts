import type { Construct } from "constructs";
import * as z from "zod/mini";
import { CATALOG, IMAGE_ALIAS } from "../../catalog/index.js";
import type { Value } from "../../manifest/index.js";
import type { ResourceBuilder } from "../builder.js";
import { defineKind } from "../definition.js";
import type { ConfigValue } from "../key-table.js";
import { absolutePath, localPath } from "../local-files.js";
import { fixedText, flag, keyValues, recordOf, reference } from "../props.js";
import type { Named, Ref } from "../reference.js";
import type { ProjectScopedProps, ResourceProps } from "../resource.js";
import { kindTest, Resource } from "../resource.js";
import type { IInstanceSnapshot } from "./instance-snapshot.js";

export interface ImageProps extends Omit<ResourceProps, "config">, ProjectScopedProps {
  /**
   * The image on a remote to copy, such as `"images:debian/12"`.
   * @default none: give `file` or `instance`
   */
  readonly from?: string;
  /**
   * A tarball on this machine: the whole image or, with `rootfs`, its metadata. A relative path starts where lxdcdk is run.
   * @default none
   */
  readonly file?: string | URL;
  /**
   * The root file system or disk of an image that comes in two files.
   * @default `file` holds it
   */
  readonly rootfs?: string | URL;
  /**
   * A stopped instance, or a snapshot, to publish. A name may be `"instance/snapshot"`.
   * @default none
   */
  readonly instance?: Ref<"instance"> | IInstanceSnapshot;
  /**
   * What the image is for, with `from` or `rootfs`.
   * @default "container"
   */
  readonly type?: "container" | "virtual-machine";
  /**
   * Further aliases. `name` is always one.
   * @default none
   */
  readonly aliases?: readonly string[];
  /**
   * A description for `name` or any of `aliases`.
   * @default they are left alone
   */
  readonly aliasDescriptions?: Readonly<Record<string, string>>;
  /**
   * When the image is fetched, also give it the aliases that it has on the remote in `from`, where those are free.
   * @default false
   */
  readonly copyAliases?: boolean;
  /**
   * The architecture to fetch from a simplestreams remote, as that spells it, such as `"arm64"`.
   * @default the server's
   */
  readonly architecture?: string;
  /**
   * Let anyone who can reach the server download it.
   * @default false
   */
  readonly public?: boolean;
  /**
   * Have the server follow the alias in `from` when it moves.
   * @default false
   */
  readonly autoUpdate?: boolean;
  /**
   * Properties to lay over those that the image comes with. Instances get them as `image.*` keys.
   * @default none
   */
  readonly properties?: Readonly<Record<string, ConfigValue | undefined>>;
}

const KIND = defineKind(CATALOG.image, {
  without: ["config"],
  props: {
    from: fixedText,
    file: localPath,
    rootfs: localPath,
    instance: z.union([reference("instance"), reference("instance-snapshot")]),
    type: z.enum(["container", "virtual-machine"]),
    properties: keyValues,
    aliasDescriptions: recordOf(fixedText),
    copyAliases: flag,
    architecture: fixedText,
  },
});

/**
 * An image in the server's store. Its name is its main alias.
 * @example
 * const debian = new Image(stack, "debian", { from: "images:debian/12" });
 * new Container(stack, "db", { image: debian });
 */
export class Image extends Resource<ImageProps> {
  static override readonly is = kindTest<Image>(KIND);

  /** An image that the app does not declare. */
  static fromName(_scope: Construct, name: string): Named<"image"> {
    return { kind: "image", name };
  }

  declare readonly kind: "image";
  readonly #sourceCount: number;

  constructor(scope: Construct, id: string, props: ImageProps) {
    super(scope, id, props, KIND);
    this.#sourceCount = [props?.from, props?.file, props?.instance].filter((source) => source !== undefined).length;
  }

  /** Its SHA-256, known at deploy time. */
  get fingerprint(): string {
    return this.attribute("fingerprint");
  }

  protected override render(builder: ResourceBuilder, props: ImageProps): void {
    if (this.#sourceCount !== 1)
      builder.error(undefined, "An image needs exactly one of `from`, `file` and `instance`.");
    if (props.rootfs && !props.file) builder.error("rootfs", "This needs `file`, with the image's metadata.");
    if (props.type && !props.from && !props.rootfs) builder.error("type", "This goes only with `from` or `rootfs`.");
    if (props.autoUpdate && !props.from) builder.error("autoUpdate", "Only an image from a remote can follow it.");
    for (const field of ["copyAliases", "architecture"] as const)
      if (props[field] && !props.from) builder.error(field, "This goes only with `from`.");
    const described = Object.keys(props.aliasDescriptions ?? {});
    for (const alias of described.filter((each) => each !== builder.name && !props.aliases?.includes(each)))
      builder.error(`aliasDescriptions.${alias}`, "The image has no such alias.", "Add it to `aliases`.");
    builder.spec.alias_descriptions = described.length > 0 ? props.aliasDescriptions : undefined;
    builder.options.copyAliases = props.copyAliases || undefined;
    for (const alias of props.aliases ?? []) {
      if (!IMAGE_ALIAS.pattern.test(alias))
        builder.error("aliases", `The alias ${JSON.stringify(alias)} must ${IMAGE_ALIAS.must}.`);
    }
    const aliases = props.aliases?.filter((alias) => alias !== builder.name);
    builder.spec.source = sourceOf(builder, props);
    super.render(builder, {
      aliases: aliases?.length ? aliases : undefined,
      public: props.public || undefined,
      autoUpdate: props.autoUpdate || undefined,
    });
    const { description, ...properties } = props.properties ?? {};
    if (description !== undefined) builder.error("properties.description", "Give this as the image's `description`.");
    builder.config.setAll(properties, "properties");
  }
}

function sourceOf(builder: ResourceBuilder, props: ImageProps): Value | undefined {
  const { from, file, rootfs, instance, type, architecture } = props;
  const ofType: Record<string, string> = type === "virtual-machine" ? { type } : {};
  if (from) {
    if (!/^[^:/]+:(?!\/\/)/.test(from))
      builder.error("from", 'This must start with a remote, as in "images:debian/12".');
    return { image: from, ...ofType, ...(architecture && { architecture }) };
  }
  if (file) {
    const asset = builder.asset(absolutePath(file), "file");
    return rootfs ? { asset, rootfs: builder.asset(absolutePath(rootfs), "rootfs"), ...ofType } : { asset };
  }
  return instance && publishedFrom(builder, instance);
}

function publishedFrom(builder: ResourceBuilder, given: string | Named<"instance"> | IInstanceSnapshot): Value {
  if (typeof given === "object" && given.kind === "instance-snapshot") {
    const snapshot = builder.refer(given.kind, given, "instance", { parent: given.instance });
    return { instance: given.instance, snapshot };
  }
  if (typeof given === "object") return { instance: builder.refer("instance", given, "instance") };
  const [name = "", snapshot] = given.split(/\/(.*)/);
  return { instance: builder.refer("instance", name, "instance"), ...(snapshot && { snapshot }) };
}
