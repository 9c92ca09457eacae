import type { Construct, IConstruct } from "constructs";
import { STACK_NAME } from "../catalog/index.js";
import type { Session } from "../synth/protocol.js";
import { SYNTHESIZE } from "../synth/protocol.js";
import { sourceOf } from "../synth/source.js";
import { App } from "./app.js";
import { brand, Component, hasBrand, misplaced } from "./component.js";
import { checkProps } from "./props.js";
import { nameOf } from "./reference.js";
import { PLACE_PROPS, Stage, type StageProps } from "./stage.js";

/** In a stage, each defaults to the stage's. */
export interface StackProps extends StageProps {}

/**
 * Resources that are deployed and destroyed together, on one server.
 * @example
 * new Stack(app, "monitoring", { remote: "paris", project: "ops" });
 */
export class Stack extends Component {
  static {
    brand(Stack, "Stack");
  }

  /** Whether a value is a stack, from this copy of lxdcdk or another. */
  static is(value: unknown): value is Stack {
    return hasBrand(value, "Stack");
  }

  /** The stack that a construct is in. */
  static of(construct: IConstruct): Stack {
    for (let scope: IConstruct | undefined = construct; scope; scope = scope.node.scope) {
      if (Stack.is(scope)) return scope;
    }
    throw misplaced(construct, "This must be inside a Stack.", 'Pass it a `new Stack(app, "name")` as its scope.');
  }

  /** The name that marks the stack's resources on the server: its id, after that of its stage. */
  readonly name: string;
  /** The remote, unless it is the default one. */
  readonly remote: string | undefined;
  /** The name of the home project, unless it is the remote's default. */
  readonly project: string | undefined;
  private readonly props: StackProps;

  constructor(scope: Construct, id: string, props: StackProps = {}) {
    const stage = Stage.is(scope) ? scope : undefined;
    super(scope, stage && typeof id === "string" && id !== "" ? `${stage.name}-${id}` : id);
    if (!stage && !App.is(scope))
      throw misplaced(this, "A Stack must be directly inside an App.", "Pass the app or a Stage as its scope.");
    const { remote, project, protect } = stage?.defaults ?? {};
    this.props = {
      ...props,
      remote: props?.remote ?? remote,
      project: props?.project ?? project,
      protect: props?.protect ?? protect,
    };
    this.name = this.node.id;
    this.remote = typeof this.props.remote === "string" ? this.props.remote : undefined;
    this.project = nameOf(this.props.project);
  }

  /** @internal */
  [SYNTHESIZE](session: Session): void {
    const { name, remote, project } = this;
    session.addStack({ name, remote, project, protect: this.props.protect === true || undefined });
    for (const problem of checkProps(PLACE_PROPS, this.props)) session.error(this, problem);
    if (!STACK_NAME.pattern.test(this.name)) {
      session.error(this, { message: `The id of a stack is its name, and must ${STACK_NAME.must}.` });
    }
    const stacks = this.node.root.node.children.flatMap((child) => (Stage.is(child) ? child.node.children : child));
    const namesake = stacks.find((other) => Stack.is(other) && other.name === name);
    if (namesake && namesake !== this) {
      const message = `Another stack has the name "${name}" (${sourceOf(namesake)}).`;
      session.error(this, { message, mend: "Give one of them, or its stage, another id." });
    }
    const projectStack = (this.props.project as { stack?: unknown } | undefined)?.stack;
    if (Stack.is(projectStack) && projectStack.remote !== this.remote) {
      const message = `The project is declared in stack "${projectStack.name}", which is on another remote.`;
      session.error(this, { field: "project", message, mend: "Declare one on each remote." });
    }
  }
}
