import type { Construct } from "constructs";
import { flag } from "../validation/props.js";
import { brand, hasBrand } from "./component.js";
import { givenEntries } from "./devices.js";
import type { Draft } from "./draft.js";
import { defineInstanceKind, Instance, type InstanceProps } from "./instance.js";

export interface ContainerProps extends InstanceProps {
  /**
   * Make root in the container root on the host.
   * @default false
   */
  readonly privileged?: boolean;
}

const KIND = defineInstanceKind({ privileged: flag });

/** A system container. */
export class Container extends Instance<ContainerProps> {
  static {
    brand(Container, "Container");
  }

  /** Whether a value is a container, from this copy of lxdcdk or another. */
  static override is(value: unknown): value is Container {
    return hasBrand(value, "Container");
  }

  constructor(scope: Construct, id: string, props: ContainerProps = {}) {
    super(scope, id, props, KIND);
  }

  protected override render(draft: Draft, props: ContainerProps): void {
    super.render(draft, props);
    draft.spec.type = "container";
    draft.config.set("security.privileged", props.privileged, "privileged");
    for (const [name] of givenEntries(props.mounts)) {
      if (!draft.devices.get(name)?.get("path"))
        draft.error(`mounts.${name}.path`, "A container's mount needs a path.");
    }
  }
}
