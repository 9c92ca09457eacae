import { setTimeout as sleep } from "node:timers/promises";
import {
  type AttributeToken,
  evaluate,
  type Input,
  inputsOf,
  type Json,
  LxdcdkError,
  type Value,
} from "@lxdcdk/core/manifest";
import { type Draft, titleOf } from "../kinds/draft.js";
import type { Attribute } from "../kinds/kind.js";
import { Observation, withAnswers } from "../observe/observation.js";
import type { Cast } from "../plan/cast.js";
import type { Access } from "./access.js";

const DEFAULT_WAIT_SECONDS = 60;

/** A value that is not there. `isOverdue`: it was expected, and did not come in time. */
export class UnavailableError extends LxdcdkError {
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
    private readonly cast: Cast,
    private readonly accessTo: (draft: Draft) => Access,
    /** Whether to go on waiting for a value that may still come. */
    private readonly isPatient: () => boolean,
  ) {}

  async resolve(value: Value): Promise<Json> {
    const inputs = inputsOf(value);
    if (inputs.length === 0) return evaluate(value, () => null);
    const known = new Map(await Promise.all(inputs.map(async (input) => [input, await this.#lookUp(input)] as const)));
    return evaluate(value, (input) => known.get(input) ?? null);
  }

  #lookUp(input: Input): Json | Promise<Json> {
    const planned = this.cast.resolve(input);
    if ("value" in planned) return planned.value;
    const source = input.$token === "attribute" && this.cast.sourceOf(input);
    if (!source) throw new UnavailableError(planned.missing);
    const key = JSON.stringify(input);
    const attribute = this.#attributes.get(key) ?? this.#await(input, source);
    this.#attributes.set(key, attribute);
    return attribute;
  }

  async #await(token: AttributeToken, source: Draft): Promise<Json> {
    const seconds = source.declared?.resource.options?.waitFor?.timeout ?? DEFAULT_WAIT_SECONDS;
    const deadline = Date.now() + seconds * 1000;
    for (let pause = 100; ; pause = Math.min(pause * 1.5, 1000)) {
      const found = await this.#read(token, source);
      if ("value" in found) return found.value;
      const complaint = `${titleOf(source)} ${found.missing}.`;
      if (!found.mayCome || !this.isPatient()) throw new UnavailableError(`The ${complaint}`);
      if (Date.now() >= deadline) throw new UnavailableError(`After ${seconds} s, ${complaint}`, true);
      await sleep(pause);
    }
  }

  async #read(token: AttributeToken, source: Draft): Promise<Attribute> {
    const { store, client, remotes } = this.accessTo(source);
    const { live, exists } = await store.read(source);
    if (!exists) return { missing: "is not deployed" };
    const now = new Observation(client, remotes, [], source.scene.world.asset);
    return withAnswers([now], () => source.kind.attribute(token, live, now.ask));
  }
}
