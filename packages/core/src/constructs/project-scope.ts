import type { Construct, IConstruct } from "constructs";
import { type Session, SYNTHESIZE } from "../synth/protocol.js";
import { brand, Component, hasBrand } from "./component.js";
import { checkProps, objectOf, reference } from "./props.js";
import type { Ref } from "./reference.js";

export interface ProjectScopeProps {
  /** The project of every resource under the scope that names none. */
  readonly project: Ref<"project">;
}

const PROPS = objectOf({}, { project: reference("project") });

/**
 * Puts what is under it into a project, also the resources of a library that has no `project` property.
 * @example
 * const acme = new ProjectScope(stack, "acme", { project: "acme" });
 * new Container(acme, "db", { image: "images:debian/12" });
 */
export class ProjectScope extends Component {
  static {
    brand(ProjectScope, "ProjectScope");
  }

  /** The project as it was given. */
  readonly project: Ref<"project">;
  readonly #props: ProjectScopeProps;

  constructor(scope: Construct, id: string, props: ProjectScopeProps) {
    super(scope, id);
    this.#props = { ...props };
    this.project = this.#props.project;
  }

  /** @internal */
  [SYNTHESIZE](session: Session): void {
    for (const problem of checkProps(PROPS, this.#props)) session.error(this, problem);
  }
}

export function projectOfScope(construct: IConstruct): Ref<"project"> | undefined {
  for (let scope: IConstruct | undefined = construct; scope; scope = scope.node.scope) {
    if (hasBrand(scope, "ProjectScope")) return (scope as ProjectScope).project;
  }
  return undefined;
}
