import type { Construct } from "constructs";
import { SNAPSHOT_NAME } from "../../catalog/names.js";
import type { ResourceBuilder } from "../builder.js";
import { inProjectOf } from "../networking/parent.js";
import { flag, reference } from "../props.js";
import { nameOf, type Ref } from "../reference.js";
import { defineKind, type ProjectScopedProps, Resource, type ResourceProps } from "../resource.js";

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

  protected render(builder: ResourceBuilder, { instance, stateful }: InstanceSnapshotProps): void {
    builder.parent = builder.refer("instance", instance, "instance");
    builder.spec.stateful = stateful || undefined;
  }
}
