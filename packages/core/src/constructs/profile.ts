import type { Construct, IConstruct } from "constructs";
import { CATALOG } from "../catalog/index.js";
import type { ResourceBuilder } from "./builder.js";
import { brand, classTest, hasBrand } from "./component.js";
import { defineKind } from "./definition.js";
import { existing, type FromNameOptions, type IResource } from "./existing.js";
import type { InstanceSettings } from "./instance-settings.js";
import { DEVICE_PROPS, InstanceOrProfile, renderDevices } from "./instance-settings.js";

export interface ProfileProps extends InstanceSettings {
  /**
   * Make root in its containers root on the host.
   * @default false
   */
  readonly privileged?: boolean;
}

const KIND = defineKind(CATALOG.profile, { props: DEVICE_PROPS });

/**
 * Config and devices that instances share. One named `default` edits the profile that every project has.
 * @example
 * web.addProfile(new Profile(stack, "small", { limits: { cpu: 1, memory: "512MiB" } }));
 */
export class Profile extends InstanceOrProfile<ProfileProps> {
  static {
    brand(Profile, "Profile");
  }

  /** Whether a value is a profile, from this copy of lxdcdk or another. */
  static override readonly is = classTest<Profile>((value) => hasBrand(value, "Profile"));

  /** A profile that the app does not declare. */
  static fromName(scope: Construct, name: string, options?: FromNameOptions): IResource<"profile"> {
    return existing(scope, "profile", name, options);
  }

  declare readonly kind: "profile";

  constructor(scope: Construct, id: string, props: ProfileProps = {}) {
    super(scope, id, props, KIND);
    profilesIn(this).push(this);
  }

  protected override render(builder: ResourceBuilder, props: ProfileProps): void {
    super.render(builder, props);
    renderDevices(builder, props);
  }
}

const PROFILES = Symbol.for("lxdcdk.profiles");

/** The profiles of a construct's app, which are kept on the app so that nobody has to search its tree. */
export function profilesIn({ node }: IConstruct): Profile[] {
  const app = node.root as { [PROFILES]?: Profile[] };
  app[PROFILES] ??= [];
  return app[PROFILES];
}
