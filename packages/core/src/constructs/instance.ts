import { isIP } from "node:net";
import type { Construct, IConstruct } from "constructs";
import * as z from "zod/mini";
import { CATALOG } from "../catalog/index.js";
import type { ResourceManifest, Text } from "../manifest/index.js";
import { isToken } from "../manifest/index.js";
import { parseText } from "../synth/tokens.js";
import type { ResourceBuilder } from "./builder.js";
import { brand, classTest, hasBrand } from "./component.js";
import type { CopyOf } from "./copy-of.js";
import { copyOfSchema, renderCopyOf, renderOrigin } from "./copy-of.js";
import type { Definition } from "./definition.js";
import { defineKind } from "./definition.js";
import { existing, type FromNameOptions, type IResource } from "./existing.js";
import type { InstanceSettings } from "./instance-settings.js";
import { DEVICE_PROPS, InstanceOrProfile, renderDevices } from "./instance-settings.js";
import { localPath } from "./local-files.js";
import { Profile, profilesIn } from "./profile.js";
import { fixedCommand, fixedText, flag, objectOf, reference, satisfying, seconds } from "./props.js";
import type { Named, Ref } from "./reference.js";
import { nameOf } from "./reference.js";
import type { Resource } from "./resource.js";
import { Image } from "./storage/image.js";
import type { WaitFor } from "./wait-for.js";
import { normalizeWaitFor, WAIT_FOR_SCHEMA } from "./wait-for.js";

export interface InstanceProps extends InstanceSettings {
  /**
   * The image to start from: `"images:debian/12"`, a local alias or a fingerprint. Changing it rebuilds the instance.
   * With the `fingerprint` of an `Image`, so does new content in that image.
   * @default an empty instance
   */
  readonly image?: Ref<"image">;
  /**
   * The instance to start as a copy of, in place of `image`. A name may be `"instance/snapshot"`.
   * @default none
   */
  readonly copyOf?: Ref<"instance"> | CopyOf<Named<"instance">>;
  /**
   * A file on this machine that `lxc export` or `incus export` wrote. It is used only at creation.
   * @default none
   */
  readonly fromBackup?: string | URL;
  /**
   * The profiles to apply. Later ones win.
   * @default ["default"]
   */
  readonly profiles?: readonly Ref<"profile">[];
  /**
   * Have the server delete the instance when it stops.
   * @default false
   */
  readonly ephemeral?: boolean;
  /**
   * Whether it should run. `"unmanaged"` leaves that to others.
   * @default true, but false for an empty instance, which cannot boot
   */
  readonly running?: boolean | "unmanaged";
  /**
   * The cluster member, or `@group`, to run on.
   * @default chosen by the server
   */
  readonly target?: string;
  /**
   * When it counts as healthy.
   * @default as soon as it has started
   */
  readonly waitFor?: WaitFor;
  /**
   * Seconds that a graceful stop may take.
   * @default 60
   */
  readonly stopTimeout?: number;
  /**
   * Let every deploy restart it, as `--restart` does. That also carries out its pending restarts.
   * @default false
   */
  readonly allowRestart?: boolean;
  /**
   * Its root disk holds nothing to keep, so it may be rebuilt or deleted without `--allow-data-loss`.
   * @default false
   */
  readonly disposable?: boolean;
  /**
   * Commands that quiesce its service while `lxdcdk backup` exports the instance and the volumes that it mounts.
   * @default none
   */
  readonly backup?: BackupHooks;
}

/** Each command runs as root in the running instance, and never passes through a shell. */
export interface BackupHooks {
  /**
   * Runs before the exports. If it fails, so does the backup.
   * @default none
   */
  readonly before?: readonly string[];
  /**
   * Runs after the exports, also when they or `before` have failed.
   * @default none
   */
  readonly after?: readonly string[];
}

/** The definition of a class of instances, `without` the properties that only the other class has. */
export function defineInstanceKind(without: readonly string[] = []): Definition {
  return defineKind(CATALOG.instance, {
    without,
    props: {
      ...DEVICE_PROPS,
      image: z.union([reference("image"), satisfying("the fingerprint of an Image", (it) => !!imagePathIn(it))]),
      fromBackup: localPath,
      copyOf: copyOfSchema("instance"),
      running: z.literal([true, false, "unmanaged"]),
      target: fixedText,
      waitFor: WAIT_FOR_SCHEMA,
      stopTimeout: seconds,
      allowRestart: flag,
      disposable: flag,
      backup: objectOf({ before: fixedCommand, after: fixedCommand }),
    },
  });
}

/**
 * What containers and virtual machines have in common.
 * @example
 * Aspects.of(stack).add({
 *   visit(construct) {
 *     if (Instance.is(construct)) construct.setDefault("limits.memory", "512MiB");
 *   },
 * });
 */
export abstract class Instance<Props extends InstanceProps = InstanceProps> extends InstanceOrProfile<Props> {
  static {
    brand(Instance, "Instance");
  }

  /** Whether a value is a container or a virtual machine, from this copy of lxdcdk or another. */
  static override readonly is = classTest<Instance>((value) => hasBrand(value, "Instance"));

  /** An instance that the app does not declare. */
  static fromName(scope: Construct, name: string, options?: FromNameOptions): IResource<"instance"> {
    return existing(scope, "instance", name, options);
  }

  declare readonly kind: "instance";
  private readonly profiles: Ref<"profile">[];

  protected constructor(scope: Construct, id: string, props: Props, definition: Definition) {
    super(scope, id, props, definition);
    this.profiles = Array.isArray(props?.profiles) ? [...props.profiles] : ["default"];
  }

  /** The IPv4 address of the first NIC. Known at deploy time, unless it is static. */
  get ipv4Address(): string {
    return this.staticAddress("ipv4.address", this.firstNic()) ?? this.attribute("ipv4Address");
  }

  /** The global IPv6 address of the first NIC. Known at deploy time, unless it is static. */
  get ipv6Address(): string {
    return this.staticAddress("ipv6.address", this.firstNic()) ?? this.attribute("ipv6Address");
  }

  /** The whole config, merged with that of the profiles, at deploy time: an object in an `Output`, otherwise JSON. */
  get mergedConfig(): string {
    return this.attribute("config");
  }

  /** The IPv4 address of the NIC with this device name. */
  ipv4AddressOf(nic: string): string {
    return this.staticAddress("ipv4.address", nic) ?? this.attribute("ipv4Address", nic);
  }

  /** The global IPv6 address of the NIC with this device name. */
  ipv6AddressOf(nic: string): string {
    return this.staticAddress("ipv6.address", nic) ?? this.attribute("ipv6Address", nic);
  }

  /** The MAC address of the NIC with this device name. */
  hwaddrOf(nic: string): string {
    return this.declared((resource) => deviceKey(resource, nic, "hwaddr")) ?? this.attribute("hwaddr", nic);
  }

  /** Applies one more profile, after the others. */
  addProfile(profile: Ref<"profile">): void {
    this.appendTo("profiles", profile, ["default"]);
    this.profiles.push(profile);
  }

  protected override inheritsConfig(key: string): boolean {
    const names = this.profiles.map((profile) => nameOf(profile));
    const isNear = ({ stack, project }: Profile): boolean =>
      stack.remote === this.stack.remote && project === this.project;
    return profilesIn(this).some(
      (profile) =>
        (this.profiles.includes(profile) || (names.includes(profile.name) && isNear(profile))) &&
        profile.declaredConfig(key),
    );
  }

  protected override render(builder: ResourceBuilder, props: Props): void {
    const { profiles = ["default"] } = props;
    super.render(builder, { ...props, profiles });
    renderDevices(builder, props);
    const names = profiles.map((profile) => nameOf(profile));
    const repeated = names.find((name, index) => names.indexOf(name) !== index);
    if (repeated) builder.error("profiles", `The profile "${repeated}" is listed twice.`);
    renderOrigin(builder, { image: props.image, copyOf: props.copyOf, fromBackup: props.fromBackup });
    if (/^\d/.test(builder.name)) builder.warn("name", "LXD 5.0 refuses an instance name that starts with a digit.");
    if (props.copyOf) renderCopyOf(builder, this, props.copyOf);
    builder.target = props.target;
    if (props.image) this.renderImage(builder, props.image);
    builder.options.running = props.running ?? Boolean(props.image ?? props.copyOf ?? props.fromBackup);
    builder.options.waitFor = props.waitFor && normalizeWaitFor(props.waitFor);
    builder.options.stopTimeout = props.stopTimeout;
    builder.options.allowRestart = props.allowRestart || undefined;
    builder.options.disposable = props.disposable || undefined;
    builder.options.backup = props.backup?.before || props.backup?.after ? props.backup : undefined;
    if (props.disposable && props.protect)
      builder.error("disposable", "An instance cannot be both protected and disposable.", "Keep one of them.");
  }

  private renderImage(builder: ResourceBuilder, image: Ref<"image">): void {
    const path = imagePathIn(image);
    const followed = path
      ?.split("/")
      .reduce<IConstruct | undefined>((it, id) => it?.node.tryFindChild(id), this.node.root);
    if (path && !Image.is(followed)) builder.error("image", `${path} is not an Image of this app.`);
    else builder.options.image = builder.refer("image", Image.is(followed) ? followed : image, "image");
    builder.options.followsImage = followed && true;
  }

  private staticAddress(key: string, nic: string | undefined): string | undefined {
    return this.declared((resource) => {
      const address = nic === undefined ? undefined : deviceKey(resource, nic, key);
      return typeof address === "string" && isIP(address) ? address : undefined;
    });
  }

  /** The first in the order of names. A profile that is only named is taken to have an `eth0`. */
  private firstNic(): string | undefined {
    const nics = new Set<string>();
    for (const layer of [...this.profiles, this]) {
      if (!Profile.is(layer) && layer !== this) nics.add("eth0");
      else {
        for (const [name, device] of Object.entries((layer as Resource)._preview().spec.devices ?? {})) {
          if (device.type === "nic") nics.add(name);
          else nics.delete(name);
        }
      }
    }
    return [...nics].sort()[0];
  }
}

function deviceKey({ spec, options }: ResourceManifest, device: string, key: string): Text | null | undefined {
  return spec.devices?.[device]?.[key] ?? options?.deviceOverrides?.[device]?.[key];
}

/** The construct path of the image whose `fingerprint` this is. */
function imagePathIn(image: unknown): string | undefined {
  const token = typeof image === "string" && parseText(image);
  return isToken(token) && token.$token === "attribute" && token.attribute === "fingerprint" ? token.path : undefined;
}
