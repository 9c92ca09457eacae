import type { Construct } from "constructs";
import { CATALOG } from "../../catalog/index.js";
import { holdsSecret } from "../../manifest/index.js";
import type { ResourceBuilder } from "../builder.js";
import { LIFECYCLE_PROPS } from "../lifecycle.js";
import { kindTest, type ProjectScopedProps } from "../resource.js";
import { EXEC_PROPS, type ExecProps, REQUIRED_EXEC_PROPS, renderExec } from "./exec.js";
import { defineGuestKind, hostOf, InGuest, nameInInstance } from "./in-guest.js";

export interface HealthCheckProps extends ExecProps {
  /**
   * Seconds for which it is repeated before the deploy fails.
   * @default 60, or 300 in a virtual machine
   */
  readonly timeout?: number;
}

const KIND = defineGuestKind(CATALOG["guest-check"], {
  required: REQUIRED_EXEC_PROPS,
  props: EXEC_PROPS,
  without: Object.keys(LIFECYCLE_PROPS),
});

/**
 * A command that is repeated until it passes, after every deploy that changes its instance or anything in it.
 * `lxdcdk status` runs it too.
 * @example
 * new HealthCheck(web, "http", { command: ["curl", "--fail", "http://localhost/"] });
 */
export class HealthCheck extends InGuest<HealthCheckProps & ProjectScopedProps> {
  static override readonly is = kindTest<HealthCheck>(KIND);

  constructor(scope: Construct, id: string, props: HealthCheckProps) {
    super(scope, id, props, KIND, nameInInstance(scope, id));
  }

  protected override renderSpec(builder: ResourceBuilder, props: HealthCheckProps): void {
    renderExec(builder, props);
    const { command = [], cwd = "" } = builder.spec;
    if (holdsSecret([command, cwd, builder.config.toObject()])) {
      const message = "A health check cannot hold a secret, since it is recorded on the server for `lxdcdk status`.";
      builder.error(undefined, message, "Put the secret in a GuestFile, and have the check read that.");
    }
    const instance = hostOf(this, "");
    if (instance._preview().options?.running === false) {
      const message = `This cannot pass, because ${instance.node.path} is declared stopped.`;
      builder.error(undefined, message, "Let the instance run, or leave the check out while it is stopped.");
    }
  }
}
