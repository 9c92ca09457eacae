import type { Construct, IConstruct } from "constructs";
import { STACK_NAME } from "../catalog/index.js";
import { LxdcdkError } from "../manifest/index.js";
import type { Session } from "../synth/protocol.js";
import { SYNTHESIZE } from "../synth/protocol.js";
import { sourceOf } from "../synth/source.js";
import { App } from "./app.js";
import { brand, Component, hasBrand } from "./component.js";
import { checkProps, fixedText, flag, objectOf, reference } from "./props.js";
import type { Ref } from "./reference.js";
import { nameOf } from "./reference.js";

export interface StackProps {
  /**
   * The remote to deploy to, as the `lxc` or `incus` client knows it.
   * @default the default remote
   */
  readonly remote?: string;
  /**
   * The project of every resource that names none.
   * @default the remote's default project
   */
  readonly project?: Ref<"project">;
  /**
   * Refuse `lxdcdk destroy`. It is recorded on the server, so it also holds without the code.
   * @default false
   */
  readonly protect?: boolean;
}

const PROPS = objectOf({ remote: fixedText, project: reference("project"), protect: flag });

/** Resources that are deployed and destroyed together, on one server. */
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

  /** The name that marks the stack's resources on the server, which is its id. */
  readonly name: string;
  /** The remote, unless it is the default one. */
  readonly remote: string | undefined;
  /** The name of the home project, unless it is the remote's default. */
  readonly project: string | undefined;
  private readonly props: StackProps;

  constructor(scope: Construct, id: string, props: StackProps = {}) {
    super(scope, id);
    if (!App.is(scope)) throw misplaced(this, "A Stack must be directly inside an App.", "Pass the app as its scope.");
    this.props = { ...props };
    this.name = this.node.id;
    this.remote = typeof this.props.remote === "string" ? this.props.remote : undefined;
    this.project = nameOf(this.props.project);
  }

  /** @internal */
  [SYNTHESIZE](session: Session): void {
    const { name, remote, project } = this;
    session.addStack({ name, remote, project, protect: this.props.protect === true || undefined });
    for (const problem of checkProps(PROPS, this.props)) session.error(this, problem);
    if (!STACK_NAME.pattern.test(this.name)) {
      session.error(this, { message: `The id of a stack is its name, and must ${STACK_NAME.must}.` });
    }
    const projectStack = (this.props.project as { stack?: unknown } | undefined)?.stack;
    if (Stack.is(projectStack) && projectStack.remote !== this.remote) {
      const message = `The project is declared in stack "${projectStack.name}", which is on another remote.`;
      session.error(this, { field: "project", message, mend: "Declare one on each remote." });
    }
  }
}

function misplaced(construct: IConstruct, message: string, mend: string): LxdcdkError {
  return new LxdcdkError({ path: construct.node.path, source: sourceOf(construct), message, mend });
}
