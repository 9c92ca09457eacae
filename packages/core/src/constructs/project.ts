import type { Construct } from "constructs";
import { CATALOG, type PROJECT_KEYS } from "../catalog/index.js";
import { defineKind } from "./definition.js";
import { existing, type IResource } from "./existing.js";
import type { ConfigOf } from "./key-table.js";
import type { ResourceProps } from "./resource.js";
import { kindTest, Resource } from "./resource.js";

/** What a project has of its own. Where a feature is off, it shares that of the `default` project. */
export interface ProjectFeatures {
  /**
   * Its own images and aliases.
   * @default true
   */
  readonly images?: boolean;
  /**
   * Its own profiles.
   * @default true
   */
  readonly profiles?: boolean;
  /**
   * Its own custom volumes.
   * @default true
   */
  readonly storageVolumes?: boolean;
  /**
   * Its own buckets.
   * @default true, where the server has buckets
   */
  readonly storageBuckets?: boolean;
  /**
   * Its own networks and ACLs. Such networks cannot be bridges.
   * @default false
   */
  readonly networks?: boolean;
  /**
   * Its own DNS zones.
   * @default false
   */
  readonly networkZones?: boolean;
}

/** Quotas for a whole project. With one on CPU, memory, disk or processes, each instance needs its own limit. */
export interface ProjectLimits {
  /**
   * The most instances.
   * @default no limit
   */
  readonly instances?: number;
  /**
   * The most containers.
   * @default no limit
   */
  readonly containers?: number;
  /**
   * The most virtual machines.
   * @default no limit
   */
  readonly virtualMachines?: number;
  /**
   * The most networks.
   * @default no limit
   */
  readonly networks?: number;
  /**
   * The sum of the instances' CPU limits.
   * @default no limit
   */
  readonly cpu?: number;
  /**
   * The sum of the instances' memory limits.
   * @default no limit
   */
  readonly memory?: string | number;
  /**
   * The total size of root disks, volumes and images.
   * @default no limit
   */
  readonly disk?: string | number;
  /**
   * The sum of the containers' process limits.
   * @default no limit
   */
  readonly processes?: number;
}

export interface ProjectProps extends ResourceProps<ConfigOf<typeof PROJECT_KEYS, "project">> {
  /**
   * What it has of its own.
   * @default images, profiles, volumes and buckets
   */
  readonly features?: ProjectFeatures;
  /**
   * Its quotas.
   * @default none
   */
  readonly limits?: ProjectLimits;
  /**
   * Refuse what could harm the host, such as privileged containers. `restricted.*` keys make exceptions.
   * @default false
   */
  readonly restricted?: boolean;
}

const KIND = defineKind(CATALOG.project);

/**
 * A project, which keeps instances and what they use apart from others.
 * @example
 * const acme = new Project(stack, "acme", { limits: { instances: 10 } });
 * new Volume(stack, "uploads", { pool: "default", project: acme });
 */
export class Project extends Resource<ProjectProps> {
  static override readonly is = kindTest<Project>(KIND);

  /** A project that the app does not declare. */
  static fromName(scope: Construct, name: string): IResource<"project"> {
    return existing(scope, "project", name);
  }

  declare readonly kind: "project";

  constructor(scope: Construct, id: string, props: ProjectProps = {}) {
    super(scope, id, props, KIND);
  }
}
