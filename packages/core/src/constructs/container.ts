import type { Construct } from "constructs";
import type { ResourceBuilder } from "./builder.js";
import { brand, classTest, hasBrand } from "./component.js";
import type { InstanceProps } from "./instance.js";
import { defineInstanceKind, Instance } from "./instance.js";
import { givenEntries } from "./props.js";

export interface ContainerProps extends InstanceProps {
  /**
   * Make root in the container root on the host.
   * @default false
   */
  readonly privileged?: boolean;
}

const KIND = defineInstanceKind();

/**
 * A system container.
 * @example
 * new Container(stack, "db", {
 *   image: "images:debian/12",
 *   limits: { cpu: 2, memory: "2GiB" },
 *   nics: { eth0: { network } },
 *   mounts: { data: { volume, path: "/var/lib/postgresql" } },
 * });
 */
export class Container extends Instance<ContainerProps> {
  static {
    brand(Container, "Container");
  }

  /** Whether a value is a container, from this copy of lxdcdk or another. */
  static override readonly is = classTest<Container>((value) => hasBrand(value, "Container"));

  constructor(scope: Construct, id: string, props: ContainerProps = {}) {
    super(scope, id, props, KIND);
  }

  protected override render(builder: ResourceBuilder, props: ContainerProps): void {
    super.render(builder, props);
    builder.spec.type = "container";
    for (const [name] of givenEntries(props.mounts)) {
      if (!builder.devices.get(name)?.get("path"))
        builder.error(`mounts.${name}.path`, "A container's mount needs a path.");
    }
  }
}
