import type { Construct } from "constructs";
import { CATALOG } from "../../catalog/index.js";
import { defineKind } from "../definition.js";
import type { ProjectScopedProps, ResourceProps } from "../resource.js";
import { kindTest, Resource } from "../resource.js";
import type { IVolume } from "../volume.js";

export interface VolumeSnapshotProps extends Omit<ResourceProps, "config">, ProjectScopedProps {
  /** The volume to take it of. */
  readonly volume: IVolume;
}

const KIND = defineKind(CATALOG["volume-snapshot"], { without: ["config"] });

/**
 * A snapshot of a custom volume, taken when it is first deployed. It does not expire.
 * @example
 * new VolumeSnapshot(stack, "seeded", { volume });
 */
export class VolumeSnapshot extends Resource<VolumeSnapshotProps> {
  static override readonly is = kindTest<VolumeSnapshot>(KIND);

  declare readonly kind: "volume-snapshot";

  constructor(scope: Construct, id: string, props: VolumeSnapshotProps) {
    super(scope, id, props, KIND);
  }
}
