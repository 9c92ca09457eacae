import { Construct, type IConstruct } from "constructs";
import * as z from "zod/mini";
import { CATALOG } from "../../catalog/index.js";
import type { Json, Value } from "../../manifest/index.js";
import { COMMAND_IMPACTS, holdsSecret } from "../../manifest/index.js";
import type { ResourceBuilder } from "../builder.js";
import { hasBrand, misplaced } from "../component.js";
import type { LifecycleProps } from "../lifecycle.js";
import { flag, satisfying } from "../props.js";
import { kindTest, Resource } from "../resource.js";
import { EXEC_PROPS, type ExecProps, type GuestImpact, REQUIRED_EXEC_PROPS, renderExec } from "./exec.js";
import { HealthCheck } from "./health-check.js";
import { defineGuestKind, hostOf, InGuest, nameInInstance } from "./in-guest.js";

export interface GuestCommandProps extends ExecProps, Omit<LifecycleProps, "drift"> {
  /**
   * Constructs and values whose every change makes it run again.
   * @default none
   */
  readonly triggers?: readonly (IConstruct | Json)[];
  /**
   * What it does to a running instance. `"restart"` and `"data-loss"` need consent, as they do for any change.
   * @default "live"
   */
  readonly impact?: GuestImpact;
  /**
   * Record its standard output and exit code, for `output` and `exitCode`. The guest can read the record, so the output
   * must hold no secret. It may be 16 KiB long.
   * @default false
   */
  readonly captureOutput?: boolean;
  /**
   * Count it as done whatever its exit code. A timeout is still a failure.
   * @default false
   */
  readonly allowFailure?: boolean;
}

const KIND = defineGuestKind(CATALOG["guest-command"], {
  required: REQUIRED_EXEC_PROPS,
  props: {
    ...EXEC_PROPS,
    triggers: z.array(satisfying("a construct or a value", (it) => it !== undefined)),
    impact: z.enum(COMMAND_IMPACTS),
    captureOutput: flag,
    allowFailure: flag,
  },
});

/**
 * A command that runs in an instance once, and again when it or one of its triggers changes.
 * @example
 * new GuestCommand(web, "migrate", { command: ["/opt/shop/migrate"], triggers: ["schema 7"] });
 */
export class GuestCommand extends InGuest<GuestCommandProps> {
  static override readonly is = kindTest<GuestCommand>(KIND);

  constructor(scope: Construct, id: string, props: GuestCommandProps) {
    super(scope, id, props, KIND, nameInInstance(scope, id));
  }

  /** The standard output of its last run, without the line break at its end. It needs `captureOutput`. */
  get output(): string {
    return this.#captured("output");
  }

  /** The exit code of its last run: a number in an `Output`, and otherwise text. It needs `captureOutput`. */
  get exitCode(): string {
    return this.#captured("exitCode");
  }

  #captured(attribute: string): string {
    if (this._preview().spec.capture) return this.attribute(attribute);
    throw misplaced(this, `Its ${attribute} is not recorded.`, "Give the command `captureOutput: true`.");
  }

  protected override renderSpec(builder: ResourceBuilder, props: GuestCommandProps): void {
    renderExec(builder, props);
    const values = (props.triggers ?? []).flatMap((trigger) => this.#normalizeTrigger(builder, trigger));
    builder.spec.values = values.length > 0 ? values : undefined;
    builder.options.impact = props.impact === "live" ? undefined : props.impact;
    builder.spec.capture = props.captureOutput || undefined;
    builder.options.allowFailure = props.allowFailure || undefined;
  }

  /** Records a construct among the builder's triggers, and returns any other value. */
  #normalizeTrigger(builder: ResourceBuilder, trigger: IConstruct | Json): Value[] {
    if (!Construct.isConstruct(trigger)) {
      const value = builder.value(trigger, "triggers");
      if (holdsSecret(value)) {
        const message = "A secret cannot be a trigger, since nothing is stored from which to tell that it changed.";
        builder.error("triggers", message, "Put it in a GuestFile, and make that the trigger.");
      }
      return [value];
    }
    if (HealthCheck.is(trigger)) {
      const mend = "To run after it, use node.addDependency.";
      builder.error("triggers", "A health check cannot be a trigger, since it changes nothing.", mend);
    }
    const resources = resourcesOf(trigger).filter((resource) => resource !== this && !HealthCheck.is(resource));
    if (trigger.node.root !== this.node.root) builder.error("triggers", `${trigger.node.path} is in another app.`);
    for (const { node } of resources) builder.triggers.add(node.path);
    // A removed file is no longer a trigger, so the list of names is stored to make its removal rerun the command.
    const members = resources.filter(({ node }) => node.scope?.node.scopes.includes(trigger)).map(({ name }) => name);
    return members.length > 0 ? [members.sort()] : [];
  }
}

/** The resources that a trigger means: a resource itself, a CloudInit's instance or profile, or else those inside it. */
function resourcesOf(trigger: IConstruct): Resource[] {
  if (hasBrand(trigger, "CloudInit")) return [hostOf(trigger, "", ["instance", "profile"])];
  if (Resource.is(trigger) && trigger.kind !== "guest-directory") return [trigger];
  return trigger.node.findAll().filter(Resource.is);
}
