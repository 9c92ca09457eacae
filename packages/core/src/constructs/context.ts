import type { IConstruct } from "constructs";
import { LxdcdkError } from "../manifest/index.js";
import { captureTrace, sourceLine } from "../synth/source.js";
import { describeValue } from "../synth/values.js";

/**
 * Reads context values as the types that the app needs. A key without a default is required.
 * @example const replicas = Context.of(app).number("replicas", 2);
 */
export class Context {
  /** The context that a construct sees. */
  static of(scope: IConstruct): Context {
    return new Context(scope);
  }

  private constructor(private readonly scope: IConstruct) {}

  /** The value as text. */
  string(key: string, fallback?: string): string {
    return this.read(key, fallback, "text", (text) => text);
  }

  /** Takes `true`, `yes`, `on` and `1`, and their opposites. */
  boolean(key: string, fallback?: boolean): boolean {
    return this.read(key, fallback, "true or false", (text) =>
      /^(true|yes|on|1)$/i.test(text) ? true : /^(false|no|off|0)$/i.test(text) ? false : undefined,
    );
  }

  /** Takes a decimal number. */
  number(key: string, fallback?: number): number {
    return this.read(key, fallback, "a number", (text) => (/^[+-]?\d+(\.\d+)?$/.test(text) ? Number(text) : undefined));
  }

  /** Takes one of the words. */
  oneOf<const Word extends string>(key: string, words: readonly Word[], fallback?: NoInfer<Word>): Word {
    const expected = `one of ${words.map((word) => JSON.stringify(word)).join(", ")}`;
    return this.read(key, fallback, expected, (text) => words.find((word) => word === text));
  }

  private read<Value>(
    key: string,
    fallback: Value | undefined,
    expected: string,
    parse: (text: string) => Value | undefined,
  ): Value {
    const given: unknown = this.scope.node.tryGetContext(key);
    const isScalar = ["string", "number", "boolean"].includes(typeof given);
    const value = given === undefined ? fallback : isScalar ? parse(String(given)) : undefined;
    if (value !== undefined) return value;
    throw new LxdcdkError({
      source: sourceLine(captureTrace(this.read)),
      message: `The context value "${key}" must be ${expected}, but is ${given === undefined ? "not set" : describeValue(given)}.`,
      mend: `Give it as --context ${key}=VALUE, or in lxdcdk.json.`,
    });
  }
}

/** Records the keys that are looked up in the app's context. Returns a function that gives them, unless all were read. */
export function watchContext({ node }: IConstruct): () => ReadonlySet<string> | undefined {
  const keys = new Set<string>();
  let isAllRead = false;
  // Every method of every node that reads the app's context ends in this object, which `constructs` keeps private.
  (node as unknown as { _context: object })._context = new Proxy(Object.create(null), {
    get(values, key) {
      keys.add(String(key));
      return values[key];
    },
    ownKeys(values) {
      isAllRead = true;
      return Reflect.ownKeys(values);
    },
  });
  return () => (isAllRead ? undefined : keys);
}
