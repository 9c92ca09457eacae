import { createHash } from "node:crypto";
import { Construct, type IConstruct } from "constructs";
import { type NameRule, PATH_SEGMENT } from "../catalog/index.js";
import { currentHandoff, isPlainObject, LxdcdkError, MANIFEST_LIMITS, receiptOf } from "../manifest/index.js";
import type { Trace } from "../synth/source.js";
import { captureTrace, sourceLine, sourceOf, TRACE } from "../synth/source.js";
import { hasToken } from "../synth/tokens.js";
import { describeValue } from "../synth/values.js";

/** The base of lxdcdk's constructs below the app. It remembers the line of the user's code that made it. */
export abstract class Component extends Construct {
  declare readonly [TRACE]: Trace;

  constructor(scope: Construct, id: string) {
    const trace = captureTrace(new.target);
    makeRoom(scope, id, trace);
    super(scope, id);
    this[TRACE] = trace;
    noteIfLate(this, new.target);
  }
}

/** Remembers a change, made by calling `callee`, to an app that has been synthesized already. */
export function noteIfLate({ node }: IConstruct, callee: object): void {
  const change = () => ({ path: node.path, source: sourceLine(captureTrace(callee)) });
  receiptOf(node.root)?.note(change);
  // The command line may be an older copy of lxdcdk, which reads only `latecomers`.
  const handoff = currentHandoff();
  if (handoff?.results.has(node.root) && !handoff.latecomers.has(node.root))
    handoff.latecomers.set(node.root, change());
}

function makeRoom(scope: Construct, id: string, trace: Trace): void {
  if (!Construct.isConstruct(scope) || typeof id !== "string" || id === "") {
    const message = `A construct needs a scope and an id, but got ${describeValue(scope)} and ${describeValue(id)}.`;
    throw new LxdcdkError({ source: sourceLine(trace), message });
  }
  if (hasToken(id)) {
    const message = "The id of a construct cannot hold a deploy-time value.";
    throw new LxdcdkError({ path: scope.node.path, source: sourceLine(trace), message });
  }
  if (id in Object.prototype) {
    // constructs keeps children in a plain object, where ids such as "constructor" seem to be taken.
    const node = scope.node as unknown as { _children?: object };
    node._children = Object.setPrototypeOf(node._children ?? {}, null);
  }
  const other = scope.node.tryFindChild(id);
  if (!other) return;
  const otherSource = sourceOf(other);
  throw new LxdcdkError({
    path: other.node.path,
    source: sourceLine(trace),
    message: `There is already a construct with this id${otherSource ? ` (${otherSource})` : ""}.`,
    mend: "Give one of them another id.",
  });
}

/** The ids below the stack, joined by hyphens. */
export function defaultName({ node }: IConstruct): string {
  return node.path.slice(node.path.indexOf("/") + 1).replaceAll("/", "-");
}

/** The lengths at which the servers limit names. */
const NAME_LENGTHS = [255, 64, 63, 15];

/** Shortens a name that a rule refuses for its length. A hash of the whole keeps it apart from its siblings. */
export function fitted(name: string, { pattern }: NameRule = PATH_SEGMENT): string {
  if (pattern.test(name)) return name;
  const hash = createHash("sha256").update(name).digest("hex").slice(0, 6);
  const shortened = NAME_LENGTHS.filter((length) => length < name.length).map(
    (length) => `${name.slice(0, length - hash.length - 1).replace(/-+$/, "")}-${hash}`,
  );
  return shortened.find((each) => pattern.test(each)) ?? name;
}

/** A copy of the plain data in properties, so that a caller may go on to reuse its objects. */
export function snapshot<Data>(data: Data, enclosing: unknown[] = []): Data {
  // Data that holds itself, or is nested too deeply, is left for synthesis to report.
  if (!Array.isArray(data) && !isPlainObject(data)) return data;
  if (enclosing.includes(data) || enclosing.length > MANIFEST_LIMITS.depth) return data;
  const copy = (Array.isArray(data) ? [...data] : { ...data }) as Record<string, unknown>;
  enclosing.push(data);
  for (const key of Object.keys(copy)) if (typeof copy[key] === "object") copy[key] = snapshot(copy[key], enclosing);
  enclosing.pop();
  return copy as Data;
}

/** Marks a class in a way that, unlike `instanceof`, holds across copies of lxdcdk. */
export function brand(type: { readonly prototype: object }, name: string): void {
  Object.defineProperty(type.prototype, Symbol.for(`lxdcdk.${name}`), { value: true });
}

export function hasBrand(value: unknown, name: string): boolean {
  return typeof value === "object" && value !== null && Symbol.for(`lxdcdk.${name}`) in value;
}

/** Makes the static `is` of a class. Through a subclass that only inherits it, it is true of that subclass alone. */
export function classTest<Type>(matches: (value: unknown) => boolean): (value: unknown) => value is Type {
  return function (this: unknown, value): value is Type {
    const isInherited = typeof this === "function" && !Object.hasOwn(this, "is");
    return matches(value) && (!isInherited || value instanceof this);
  };
}

export function misplaced(construct: IConstruct, message: string, mend: string): LxdcdkError {
  return new LxdcdkError({ path: construct.node.path, source: sourceOf(construct), message, mend });
}
