import { Construct } from "constructs";
import { Profile, Project, type Ref } from "lxdcdk";

/** The most that all of a tenant's instances may have together. */
export interface Quota {
  /** The number of instances. */
  readonly instances: number;
  /** The sum of their CPU limits. */
  readonly cpu: number;
  /** The sum of their memory limits, such as `"8GiB"`. */
  readonly memory: string;
}

export interface TenantProps {
  /** What the tenant may use. */
  readonly quota: Quota;
  /** The network that the tenant's instances join. */
  readonly network: Ref<"network">;
  /**
   * The pool for their root disks.
   * @default "default"
   */
  readonly pool?: Ref<"storage-pool">;
  /**
   * The limits of an instance that sets none.
   * @default 1 CPU and 256 MiB
   */
  readonly instanceSize?: { readonly cpu: number; readonly memory: string };
}

/** A restricted project with quotas, in which `lxc launch` works at once. The project is named after the id. */
export class Tenant extends Construct {
  /** The tenant's project. */
  readonly project: Project;
  /** Its `default` profile. */
  readonly profile: Profile;

  constructor(scope: Construct, id: string, props: TenantProps) {
    super(scope, id);
    this.project = new Project(this, "project", {
      name: id,
      restricted: true,
      limits: props.quota,
      // With images of its own, the project would start with none.
      features: { images: false },
    });
    // A new project's profile is empty, and under a quota the server refuses an instance without limits.
    this.profile = new Profile(this, "profile", {
      name: "default",
      project: this.project,
      rootDisk: { pool: props.pool ?? "default" },
      nics: { eth0: { network: props.network, name: "eth0" } },
      limits: props.instanceSize ?? { cpu: 1, memory: "256MiB" },
    });
  }
}
