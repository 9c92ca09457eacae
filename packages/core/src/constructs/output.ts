import type { Construct } from "constructs";
import type { Json } from "../manifest/index.js";
import { holdsSecret } from "../manifest/index.js";
import type { Session } from "../synth/protocol.js";
import { SYNTHESIZE } from "../synth/protocol.js";
import { hasToken } from "../synth/tokens.js";
import { resolveValue } from "../synth/values.js";
import { Component, defaultName, snapshot } from "./component.js";
import { checkProps, fixedText, flag, objectOf, satisfying } from "./props.js";
import { Stack } from "./stack.js";

export interface OutputProps {
  /** Any JSON, with deploy-time values at any depth. */
  readonly value: Json;
  /**
   * The name that `lxdcdk outputs` shows.
   * @default the construct ids below the stack, joined by hyphens
   */
  readonly name?: string;
  /**
   * What the value is for.
   * @default none
   */
  readonly description?: string;
  /**
   * Hide the value unless it is asked for.
   * @default true if it holds a secret, otherwise false
   */
  readonly sensitive?: boolean;
}

const PROPS = objectOf(
  { name: fixedText, description: fixedText, sensitive: flag },
  { value: satisfying("a value", (value) => value !== undefined) },
);

/**
 * A value that is shown after a deploy, and by `lxdcdk outputs`.
 * @example
 * new Output(stack, "url", { value: `http://${web.ipv4Address}/` });
 */
export class Output extends Component {
  private readonly stack: Stack;
  private readonly props: OutputProps;

  constructor(scope: Construct, id: string, props: OutputProps) {
    super(scope, id);
    this.stack = Stack.of(this);
    this.props = snapshot(props ?? {});
  }

  /** @internal */
  [SYNTHESIZE](session: Session): void {
    const problems = checkProps(PROPS, this.props);
    for (const problem of problems) session.error(this, problem);
    if (problems.some(({ unusable }) => unusable !== undefined)) return;
    const { name = defaultName(this), description } = this.props;
    if (hasToken(name)) session.error(this, { field: "name", message: "A name cannot hold a deploy-time value." });
    const value = resolveValue(this.props.value, (message, mend) =>
      session.error(this, { field: "value", message, mend }),
    );
    const sensitive = this.props.sensitive || holdsSecret(value) || undefined;
    session.addOutput(this, this.stack, name, { value, description, sensitive });
  }
}
