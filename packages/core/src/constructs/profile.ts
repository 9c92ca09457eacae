import type { Construct } from "constructs";
import type { ResourceBuilder } from "./builder.js";
import { brand, hasBrand } from "./component.js";
import {
  INSTANCE_KEY_TABLE,
  INSTANCE_SETTINGS,
  type InstanceSettings,
  renderInstanceSettings,
} from "./instance-settings.js";
import { flag } from "./props.js";
import { defineKind, Resource } from "./resource.js";

export interface ProfileProps extends InstanceSettings {
  /**
   * Make root in its containers root on the host.
   * @default false
   */
  readonly privileged?: boolean;
}

const KIND = defineKind({
  kind: "profile",
  scope: "project",
  props: { ...INSTANCE_SETTINGS, privileged: flag },
  keys: INSTANCE_KEY_TABLE,
});

/** Config and devices that instances share. One named `default` edits the profile that every project has. */
export class Profile extends Resource<ProfileProps> {
  static {
    brand(Profile, "Profile");
  }

  /** Whether a value is a profile, from this copy of lxdcdk or another. */
  static override is(value: unknown): value is Profile {
    return hasBrand(value, "Profile");
  }

  declare readonly kind: "profile";

  constructor(scope: Construct, id: string, props: ProfileProps = {}) {
    super(scope, id, props, KIND);
  }

  protected render(builder: ResourceBuilder, props: ProfileProps): void {
    renderInstanceSettings(builder, props);
    builder.config.set("security.privileged", props.privileged, "privileged");
  }
}
