import type { Construct } from "constructs";
import type { ResourceBuilder } from "./builder.js";
import { brand, classTest, hasBrand } from "./component.js";
import type { InstanceProps } from "./instance.js";
import { defineInstanceKind, Instance } from "./instance.js";

export interface VirtualMachineProps extends InstanceProps {}

const KIND = defineInstanceKind(["privileged"]);

/**
 * A virtual machine.
 * @example
 * new VirtualMachine(stack, "builder", { image: "images:debian/12", limits: { cpu: 4, memory: "4GiB" } });
 */
export class VirtualMachine extends Instance<VirtualMachineProps> {
  static {
    brand(VirtualMachine, "VirtualMachine");
  }

  /** Whether a value is a virtual machine, from this copy of lxdcdk or another. */
  static override readonly is = classTest<VirtualMachine>((value) => hasBrand(value, "VirtualMachine"));

  constructor(scope: Construct, id: string, props: VirtualMachineProps = {}) {
    super(scope, id, props, KIND);
  }

  protected override render(builder: ResourceBuilder, props: VirtualMachineProps): void {
    super.render(builder, props);
    builder.spec.type = "virtual-machine";
  }
}
