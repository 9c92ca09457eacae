import { Construct } from "constructs";
import { STACK_NAME } from "../catalog/index.js";
import type { Manifest } from "../manifest/index.js";
import { currentHandoff, isPlainObject, LxdcdkError } from "../manifest/index.js";
import { watchDirectRun } from "../synth/direct-run.js";
import { METADATA } from "../synth/protocol.js";
import { issueReceipt } from "../synth/receipt.js";
import { captureTrace, sourceLine } from "../synth/source.js";
import { synthesize } from "../synth/synthesize.js";
import { writeSynthesis } from "../synth/write.js";
import { brand, hasBrand } from "./component.js";
import { watchContext } from "./context.js";
import { checkProps, fixedText, objectOf, satisfying } from "./props.js";

export interface AppProps {
  /**
   * Tells this app's stacks from those of another app that uses the same stack names. It is recorded on what the app
   * owns, so an app with another name needs `--adopt` to take that over.
   * @default none
   */
  readonly name?: string;
  /**
   * Values for `Context` and `node.tryGetContext`. Those in lxdcdk.json, and then `--context`, take precedence.
   * @default none
   */
  readonly context?: Readonly<Record<string, unknown>>;
  /**
   * The folder that `synth` writes to.
   * @default "lxdcdk.out"
   */
  readonly outdir?: string;
}

const PROPS = objectOf({
  name: satisfying(
    `a name (it must ${STACK_NAME.must})`,
    (it) => typeof it === "string" && STACK_NAME.pattern.test(it),
  ),
  context: satisfying("an object", isPlainObject),
  outdir: fixedText,
});

/**
 * The root of the construct tree, which holds the stacks.
 * @example
 * const shop = new App({ name: "shop" });
 * new Stack(shop, "web");
 * shop.synth();
 */
export class App extends Construct {
  static {
    brand(App, "App");
  }

  /** Whether a value is an app, from this copy of lxdcdk or another. */
  static is(value: unknown): value is App {
    return hasBrand(value, "App");
  }

  private readonly outdir: string;
  /** Keeps the settings of the run that made this app, for a `synth()` after that run is over. */
  readonly #origin = currentHandoff();
  readonly #contextKeys = watchContext(this);

  constructor(props: AppProps = {}) {
    super(undefined as never, "");
    const problems = checkProps(PROPS, props);
    if (problems.length > 0) {
      const source = sourceLine(captureTrace(new.target));
      throw new LxdcdkError(problems.map(({ field, message, mend }) => ({ field, source, message, mend })));
    }
    // Metadata, since a subclass may have a `name` property of its own.
    if (props.name !== undefined) this.node.addMetadata(METADATA.appName, props.name);
    const settings = this.#origin?.settings;
    this.outdir = settings?.outdir ?? props.outdir ?? "lxdcdk.out";
    for (const [key, value] of Object.entries({ ...props.context, ...settings?.context })) {
      this.node.setContext(key, value);
    }
  }

  /** Checks the app and writes its manifest. Throws one error with everything that is wrong. */
  synth(): Manifest {
    const synthesis = synthesize(this);
    const handoff = currentHandoff();
    const file = (handoff ?? this.#origin)?.settings.inMemory ? undefined : writeSynthesis(synthesis, this.outdir);
    const receipt = issueReceipt(this, file);
    if (file && !handoff) watchDirectRun(file, receipt);
    handoff?.results.set(this, { ...synthesis, contextKeys: this.#contextKeys() });
    handoff?.latecomers.delete(this);
    return synthesis.manifest;
  }
}
