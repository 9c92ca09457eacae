import { Construct, type IConstruct } from "constructs";
import * as z from "zod/mini";
import { CATALOG } from "../../catalog/index.js";
import type { Json, Value } from "../../manifest/index.js";
import { holdsSecret } from "../../manifest/index.js";
import { hasToken } from "../../synth/tokens.js";
import { describeValue } from "../../synth/values.js";
import type { ResourceBuilder } from "../builder.js";
import { hasBrand } from "../component.js";
import type { ConfigValue } from "../key-table.js";
import type { LifecycleProps } from "../lifecycle.js";
import { keyValues, satisfying, seconds } from "../props.js";
import { kindTest, Resource } from "../resource.js";
import { numericId } from "./attributes.js";
import { defineGuestKind, GuestResource, hostOf } from "./resource.js";

export interface GuestCommandProps extends Omit<LifecycleProps, "drift"> {
  /** The program and its arguments. No shell reads them: for a script, say `["sh", "-c", script]`. */
  readonly command: readonly string[];
  /**
   * Constructs and values whose every change makes it run again.
   * @default none
   */
  readonly triggers?: readonly (IConstruct | Json)[];
  /**
   * Variables, on top of the instance's. This is the place for secrets.
   * @default none
   */
  readonly environment?: Readonly<Record<string, ConfigValue | undefined>>;
  /**
   * The absolute path of the working directory.
   * @default the user's home
   */
  readonly cwd?: string;
  /**
   * The id of the user to run as.
   * @default 0
   */
  readonly uid?: number;
  /**
   * The id of the group to run as.
   * @default 0
   */
  readonly gid?: number;
  /**
   * Seconds after which it is killed, and the deploy fails.
   * @default 600
   */
  readonly timeout?: number;
}

const argument = satisfying("a string with no NUL in it", (it) => typeof it === "string" && !it.includes("\0"));

const KIND = defineGuestKind(CATALOG["guest-command"], {
  required: { command: z.array(argument).check(z.minLength(1)) },
  props: {
    triggers: z.array(satisfying("a construct or a value", (it) => it !== undefined)),
    environment: keyValues,
    cwd: satisfying("an absolute path", (it) => typeof it === "string" && (it.startsWith("/") || hasToken(it))),
    uid: numericId,
    gid: numericId,
    timeout: seconds,
  },
});

/** A command that runs in an instance once, and again when it or one of its triggers changes. */
export class GuestCommand extends GuestResource<GuestCommandProps> {
  static override readonly is = kindTest<GuestCommand>(KIND);

  constructor(scope: Construct, id: string, props: GuestCommandProps) {
    // Named from the instance down, so that moving the instance in the tree does not make it run again.
    const name = `${scope?.node?.path}/${id}`.slice(hostOf(scope, id).node.path.length + 1);
    super(scope, id, props, KIND, name);
  }

  protected override renderSpec(builder: ResourceBuilder, props: GuestCommandProps): void {
    const command = props.command.map((word) => builder.text(word, "command"));
    if (command[0] === "") builder.error("command", "The name of the program is empty.");
    if (holdsSecret(command)) {
      builder.warn(
        "command",
        "Every process in the guest can read a secret in arguments.",
        "Pass it in `environment`.",
      );
    }
    for (const [name, value] of Object.entries(props.environment ?? {})) {
      if (!/^[^=\0]+$/.test(name)) builder.error("environment", `A variable cannot be named ${describeValue(name)}.`);
      builder.config.set(`environment.${name}`, value, `environment.${name}`);
    }
    const values = (props.triggers ?? []).flatMap((trigger) => this.#lowerTrigger(builder, trigger));
    builder.spec.command = command;
    builder.spec.values = values.length > 0 ? values : undefined;
    builder.spec.cwd = props.cwd === undefined ? undefined : builder.text(props.cwd, "cwd");
    builder.spec.uid = props.uid || undefined;
    builder.spec.gid = props.gid || undefined;
    builder.spec.timeout = props.timeout;
  }

  /** Records a construct among the builder's triggers, and returns any other value. */
  #lowerTrigger(builder: ResourceBuilder, trigger: IConstruct | Json): Value[] {
    if (!Construct.isConstruct(trigger)) {
      const value = builder.value(trigger, "triggers");
      if (holdsSecret(value)) {
        const message = "A secret cannot be a trigger, since nothing is stored from which to tell that it changed.";
        builder.error("triggers", message, "Put it in a GuestFile, and make that the trigger.");
      }
      return [value];
    }
    const resources = resourcesOf(trigger).filter((resource) => resource !== this);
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
