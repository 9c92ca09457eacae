import type { Construct } from "constructs";
import type { Draft } from "../draft.js";
import { inProjectOf } from "../networking/parent.js";
import { defineKind, type ProjectScopedProps, Resource, type ResourceProps } from "../resource.js";
import type { IVolume } from "../volume.js";
import { placeIn, pooled } from "./in-pool.js";
import { SNAPSHOT_NAME } from "./snapshot-name.js";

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

  protected render(draft: Draft, { volume }: VolumeSnapshotProps): void {
    placeIn(draft, volume, "volume");
  }
}
