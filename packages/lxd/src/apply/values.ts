import {
  type AttributeToken,
  evaluate,
  type Input,
  inputsOf,
  type Json,
  LxdcdkError,
  type Value,
} from "@lxdcdk/core/manifest";
import { poll } from "../client/index.js";
import { Observation, withQueries } from "../observe/observe.js";
import { type PlanValues, readAttributeOf } from "../plan/context.js";
import type { Program } from "../plan/planner.js";
import type { Attribute } from "../provider/kind.js";
import { type Resource, titleOf } from "../provider/resource.js";
import type { OutputValue } from "./events.js";
import type { Store } from "./store.js";

/** A value that is not there. `isOverdue`: it was expected, and did not come in time. */
class UnavailableError extends LxdcdkError {
  constructor(
    message: string,
    readonly isOverdue = false,
  ) {
    super(message);
  }
}

/** Fills in tokens during a deploy, when what they are read from has been made. */
export class Values {
  readonly #attributes = new Map<string, Promise<Json>>();

  constructor(
    private readonly planned: PlanValues,
    private readonly storeOf: (resource: Resource) => Store,
    /** Whether to go on waiting for a value that may still come. */
    private readonly mayWait: () => boolean,
  ) {}

  /** An attribute is read once in a deploy, when its source has been changed. With "now", it is read and not kept. */
  async resolve(value: Value, when?: "now"): Promise<Json> {
    const inputs = inputsOf(value);
    if (inputs.length === 0) return evaluate(value, () => null);
    const known = new Map(
      await Promise.all(inputs.map(async (input) => [input, await this.#lookUp(input, when)] as const)),
    );
    return evaluate(value, (input) => known.get(input) ?? null);
  }

  #lookUp(input: Input, when?: "now"): Json | Promise<Json> {
    const planned = this.planned.resolve(input);
    if ("value" in planned) return planned.value;
    const source = input.$token === "attribute" && this.planned.sourceOf(input);
    if (!source) throw new UnavailableError(planned.missing);
    if (when === "now") return this.#await(input, source);
    const key = JSON.stringify(input);
    const attribute = this.#attributes.get(key) ?? this.#await(input, source);
    this.#attributes.set(key, attribute);
    return attribute;
  }

  async #await(token: AttributeToken, source: Resource): Promise<Json> {
    const { attributes } = source.kind;
    const seconds = attributes?.waitSeconds?.(source) ?? 0;
    const isFinal = (found: Attribute): boolean =>
      "value" in found ||
      !(found.mayCome || (found.needsRunning && attributes?.mayBeRebooting?.(source))) ||
      !this.mayWait();
    const found = await poll(seconds, () => this.#read(token, source), isFinal);
    if ("value" in found) return found.value;
    const failure = `${titleOf(source)} ${found.missing}.`;
    throw isFinal(found)
      ? new UnavailableError(`The ${failure}`)
      : new UnavailableError(`After ${seconds} s, ${failure}`, true);
  }

  async #read(token: AttributeToken, source: Resource): Promise<Attribute> {
    const store = this.storeOf(source);
    const { client, remotes, asset } = store.observation;
    const { live, exists } = await store.read(source);
    if (!exists) return { missing: "is not deployed" };
    const now = new Observation(client, remotes, [], asset);
    return withQueries([now], () => readAttributeOf(source.kind, token, live, now.query));
  }
}

interface Outputs {
  readonly outputs: OutputValue[];
  /** No value is missing that should have been there. */
  readonly ok: boolean;
}

/** The outputs of the selected stacks, as they are now. */
export async function readOutputs({ request, values: planned }: Program, values: Values): Promise<Outputs> {
  let ok = true;
  const stacks = request.stacks.filter(({ selected }) => selected && !request.exports);
  const outputs = stacks.flatMap(({ manifest }) =>
    Object.entries(manifest.outputs).map(async ([name, { value, description, sensitive }]): Promise<OutputValue> => {
      const output = { stack: manifest.name, name, sensitive: sensitive || planned.isSecret(value), description };
      try {
        const resolved = await values.resolve(value);
        return { ...output, sensitive: output.sensitive || planned.secrets.areIn(resolved), value: resolved };
      } catch (error) {
        if (!LxdcdkError.is(error)) throw error;
        if (!(error instanceof UnavailableError) || error.isOverdue) ok = false;
        return { ...output, value: null, unavailable: planned.secrets.redact(error.message) };
      }
    }),
  );
  return { outputs: await Promise.all(outputs), ok };
}
