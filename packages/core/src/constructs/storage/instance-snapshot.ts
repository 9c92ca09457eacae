import type { Construct } from "constructs";
import { CATALOG } from "../../catalog/index.js";
import type { ResourceBuilder } from "../builder.js";
import { defineKind } from "../definition.js";
import { flag } from "../props.js";
import type { Named, Ref } from "../reference.js";
import { nameOf } from "../reference.js";
import type { ProjectScopedProps, ResourceProps } from "../resource.js";
import { kindTest, Resource } from "../resource.js";

export interface InstanceSnapshotProps extends Omit<ResourceProps, "config" | "description">, ProjectScopedProps {
  /** The instance to take it of. */
  readonly instance: Ref<"instance">;
  /**
   * Save the running instance's memory too.
   * @default false
   */
  readonly stateful?: boolean;
}

/** A snapshot of an instance. Unlike the class, this type is the same in every copy of lxdcdk. */
export interface IInstanceSnapshot extends Named<"instance-snapshot"> {
  /** The name of its instance. */
  readonly instance: string;
}

const KIND = defineKind(CATALOG["instance-snapshot"], {
  without: ["config", "description"],
  props: { stateful: flag },
});

/**
 * A snapshot of an instance, taken when it is first deployed. It does not expire.
 * @example
 * new InstanceSnapshot(stack, "installed", { instance: web });
 */
export class InstanceSnapshot extends Resource<InstanceSnapshotProps> {
  static override readonly is = kindTest<InstanceSnapshot>(KIND);

  declare readonly kind: "instance-snapshot";
  /** The name of its instance. */
  readonly instance: string;

  constructor(scope: Construct, id: string, props: InstanceSnapshotProps) {
    super(scope, id, props, KIND);
    this.instance = nameOf(props?.instance);
  }

  protected override render(builder: ResourceBuilder, { stateful }: InstanceSnapshotProps): void {
    builder.spec.stateful = stateful || undefined;
  }
}
