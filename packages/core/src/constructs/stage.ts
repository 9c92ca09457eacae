import type { Construct } from "constructs";
import { type Session, SYNTHESIZE } from "../synth/protocol.js";
import { App } from "./app.js";
import { brand, Component, hasBrand, misplaced } from "./component.js";
import { checkProps, fixedText, flag, objectOf, reference } from "./props.js";
import type { Ref } from "./reference.js";

/** What each of the stage's stacks has, unless it says otherwise. */
export interface StageProps {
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

export const PLACE_PROPS = objectOf({ remote: fixedText, project: reference("project"), protect: flag });

/**
 * An environment, such as production. The stack `shop` in the stage `prod` is named `prod-shop`.
 * @example new Stack(new Stage(app, "prod", { remote: "paris", project: "prod" }), "shop");
 */
export class Stage extends Component {
  static {
    brand(Stage, "Stage");
  }

  /** Whether a value is a stage, from this copy of lxdcdk or another. */
  static is(value: unknown): value is Stage {
    return hasBrand(value, "Stage");
  }

  /** The id that it was given, with which the names of its stacks start. */
  readonly name: string;
  /** What its stacks take over. */
  readonly defaults: StageProps;

  constructor(scope: Construct, id: string, props: StageProps = {}) {
    super(scope, id);
    if (!App.is(scope)) throw misplaced(this, "A Stage must be directly inside an App.", "Pass the app as its scope.");
    this.name = this.node.id;
    this.defaults = { ...props };
    // A construct path starts with the name of its stack. Some versions of `constructs` join ids, and others extend paths.
    Object.defineProperties(this.node, { id: { value: "" }, path: { value: "" } });
  }

  /** @internal */
  [SYNTHESIZE](session: Session): void {
    for (const problem of checkProps(PLACE_PROPS, this.defaults)) session.error(this, problem);
  }
}
