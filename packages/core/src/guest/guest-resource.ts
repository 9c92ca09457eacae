import type { Construct } from "constructs";
import type { Draft } from "../constructs/draft.js";
import { defineKind, type Kind, type KindDefinition, Resource } from "../constructs/resource.js";
import { hostOf } from "./host.js";

export function defineGuestKind(definition: Pick<KindDefinition, "kind" | "props" | "required">): Kind {
  const names = { pattern: /./s, must: "not be empty" };
  return defineKind({ ...definition, scope: "project", without: ["description", "config", "drift"], names });
}

/** A resource that lives in an instance, in that instance's project. */
export abstract class GuestResource<Props extends object> extends Resource<Props> {
  readonly #instance: Resource;

  protected constructor(scope: Construct, id: string, props: Props, kind: Kind, name: string | undefined) {
    const instance = hostOf(scope, id);
    const project = instance.project === instance.stack.project ? undefined : instance.project;
    super(scope, id, { ...props, name, project }, kind);
    this.#instance = instance;
    this.node.addDependency(instance);
  }

  protected override render(draft: Draft, props: Props): void {
    draft.parent = this.#instance.name;
    this.renderSpec(draft, props);
  }

  protected abstract renderSpec(draft: Draft, props: Props): void;
}
