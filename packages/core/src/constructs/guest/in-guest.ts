import type { Construct, IConstruct } from "constructs";
import type { KindFacts } from "../../catalog/index.js";
import { LxdcdkError } from "../../manifest/index.js";
import { captureTrace, sourceLine } from "../../synth/source.js";
import type { ResourceBuilder } from "../builder.js";
import type { Definition, DefinitionOptions } from "../definition.js";
import { defineKind } from "../definition.js";
import { Resource } from "../resource.js";

export function defineGuestKind(facts: KindFacts, { without = [], ...options }: DefinitionOptions): Definition {
  return defineKind(facts, { ...options, without: ["description", "config", "drift", ...without] });
}

/** The construct ids from the instance down, so that moving the instance in the tree does not change the name. */
export function nameInInstance(scope: Construct, id: string): string {
  return `${scope?.node?.path}/${id}`.slice(hostOf(scope, id).node.path.length + 1);
}

/** A resource that lives in an instance, in that instance's project. */
export abstract class InGuest<Props extends object> extends Resource<Props> {
  readonly #instance: Resource;

  protected constructor(scope: Construct, id: string, props: Props, definition: Definition, name: string | undefined) {
    const instance = hostOf(scope, id);
    const project = instance.project === instance.stack.project ? undefined : instance.project;
    super(scope, id, { ...props, name, project }, definition);
    this.#instance = instance;
    this.node.addDependency(instance);
  }

  protected override render(builder: ResourceBuilder, props: Props): void {
    builder.parent = this.#instance.name;
    this.renderSpec(builder, props);
  }

  protected abstract renderSpec(builder: ResourceBuilder, props: Props): void;
}

/** The nearest resource of the given kinds: the scope itself, or one around it. */
export function hostOf(scope: IConstruct, id: string, kinds: readonly string[] = ["instance"]): Resource {
  for (let host: IConstruct | undefined = scope; host?.node; host = host.node.scope) {
    if (Resource.is(host) && kinds.includes(host.kind)) return host;
  }
  throw new LxdcdkError({
    path: scope?.node ? `${scope.node.path}/${id}` : undefined,
    source: sourceLine(captureTrace(hostOf)),
    message: `This must be inside an ${kinds.join(" or a ")}.`,
    mend: "Pass that as its scope.",
  });
}
