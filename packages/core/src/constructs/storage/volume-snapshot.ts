import type { Construct } from "constructs";
import { SNAPSHOT_NAME } from "../../catalog/names.js";
import type { ResourceBuilder } from "../builder.js";
import { inProjectOf } from "../networking/parent.js";
import { defineKind, type ProjectScopedProps, Resource, type ResourceProps } from "../resource.js";
import type { IVolume } from "../volume.js";
import { placeIn, pooled } from "./in-pool.js";

export interface VolumeSnapshotProps extends Omit<ResourceProps, "config">, ProjectScopedProps {
  /** The volume to take it of. */
  readonly volume: IVolume;
}

const KIND = defineKind({
  kind: "volume-snapshot",
  scope: "project",
  without: ["config"],
  names: SNAPSHOT_NAME,
  required: { volume: pooled("volume", "Volume.fromName") },
});

/** A snapshot of a custom volume, taken when it is first deployed. It does not expire. */
export class VolumeSnapshot extends Resource<VolumeSnapshotProps> {
  declare readonly kind: "volume-snapshot";

  constructor(scope: Construct, id: string, props: VolumeSnapshotProps) {
    super(scope, id, inProjectOf(props?.volume, props), KIND);
  }

  protected render(builder: ResourceBuilder, { volume }: VolumeSnapshotProps): void {
    placeIn(builder, volume, "volume");
  }
}
