import type { Construct } from "constructs";
import { flag, reference } from "../../validation/props.js";
import type { Draft } from "../draft.js";
import { inProjectOf } from "../networking/parent.js";
import { nameOf, type Ref } from "../reference.js";
import { defineKind, type ProjectScopedProps, Resource, type ResourceProps } from "../resource.js";
import { SNAPSHOT_NAME } from "./snapshot-name.js";

export interface InstanceSnapshotProps extends Omit<ResourceProps, "config" | "description">, ProjectScopedProps {
  /** The instance to take it of. */
  readonly instance: Ref<"instance">;
  /**
   * Save the running instance's memory too.
   * @default false
   */
  readonly stateful?: boolean;
}

const KIND = defineKind({
  kind: "instance-snapshot",
  scope: "project",
  without: ["config", "description"],
  names: SNAPSHOT_NAME,
  required: { instance: reference("instance") },
  props: { stateful: flag },
});

/** A snapshot of an instance, taken when it is first deployed. It does not expire. */
export class InstanceSnapshot extends Resource<InstanceSnapshotProps> {
  declare readonly kind: "instance-snapshot";
  /** The name of its instance. */
  readonly instance: string;

  constructor(scope: Construct, id: string, props: InstanceSnapshotProps) {
    super(scope, id, inProjectOf(props?.instance, props), KIND);
    this.instance = nameOf(props?.instance);
  }

  protected render(draft: Draft, { instance, stateful }: InstanceSnapshotProps): void {
    draft.parent = draft.refer("instance", instance, "instance");
    draft.spec.stateful = stateful || undefined;
  }
}
