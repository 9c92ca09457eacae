import type { Construct } from "constructs";
import { CATALOG } from "../../catalog/index.js";
import type { ResourceBuilder } from "../builder.js";
import { defineKind } from "../definition.js";
import type { ConfigOf } from "../key-table.js";
import type { LifecycleProps } from "../lifecycle.js";
import { fixedText, keyValues } from "../props.js";
import { kindTest, Resource } from "../resource.js";

export interface ServerConfigProps extends Omit<LifecycleProps, "drift"> {
  /**
   * Tells it from the server's other sets of keys.
   * @default the stack's name and the construct ids below it, joined by hyphens
   */
  readonly name?: string;
  /** The server's own keys. `""` means that the key must be unset. */
  readonly config: ConfigOf<Record<never, never>, "server">;
  /**
   * The cluster member whose own keys, such as `core.dns_address`, these are.
   * @default none
   */
  readonly target?: string;
}

const KIND = defineKind(CATALOG["server-config"], {
  without: ["description", "drift"],
  required: { config: keyValues },
  props: { target: fixedText },
});

/**
 * Some of the server's settings. Other keys are left alone, and these are put back when it leaves the code.
 * @example
 * new ServerConfig(stack, "settings", { config: { "images.auto_update_interval": 12 } });
 */
export class ServerConfig extends Resource<ServerConfigProps> {
  static override readonly is = kindTest<ServerConfig>(KIND);

  declare readonly kind: "server-config";

  constructor(scope: Construct, id: string, props: ServerConfigProps) {
    // The name means nothing to the server, so two stacks must not come to share one by chance.
    const path = `${scope?.node?.path}/${id}`;
    super(scope, id, { ...props, name: props?.name ?? path.replaceAll("/", "-") }, KIND);
  }

  protected override render(builder: ResourceBuilder, { target }: ServerConfigProps): void {
    if (target?.startsWith("@")) builder.error("target", "Server settings belong to one member, not to a group.");
    // Another member has other keys, so the member is part of the address.
    builder.parent = target;
  }
}
