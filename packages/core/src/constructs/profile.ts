import type { Construct } from "constructs";
import { CATALOG } from "../catalog/index.js";
import type { ResourceBuilder } from "./builder.js";
import { brand, classTest, hasBrand } from "./component.js";
import type { InstanceSettings } from "./instance-settings.js";
import { DEVICE_PROPS, renderDevices } from "./instance-settings.js";
import { defineKind, Resource } from "./resource.js";

export interface ProfileProps extends InstanceSettings {
  /**
   * Make root in its containers root on the host.
   * @default false
   */
  readonly privileged?: boolean;
}

const KIND = defineKind(CATALOG.profile, { props: DEVICE_PROPS });

/** Config and devices that instances share. One named `default` edits the profile that every project has. */
export class Profile extends Resource<ProfileProps> {
  static {
    brand(Profile, "Profile");
  }

  /** Whether a value is a profile, from this copy of lxdcdk or another. */
  static override readonly is = classTest<Profile>((value) => hasBrand(value, "Profile"));

  declare readonly kind: "profile";

  constructor(scope: Construct, id: string, props: ProfileProps = {}) {
    super(scope, id, props, KIND);
  }

  protected override render(builder: ResourceBuilder, props: ProfileProps): void {
    super.render(builder, props);
    renderDevices(builder, props);
  }
}
