import { LxdcdkError } from "@lxdcdk/core/manifest";
import type { Cast } from "../plan/cast.js";
import type { OutputValue } from "./events.js";
import { UnavailableError, type Values } from "./values.js";

export interface Outputs {
  readonly outputs: OutputValue[];
  /** No value is missing that should have been there. */
  readonly ok: boolean;
}

/** The outputs of the selected stacks, as they are now. */
export async function readOutputs(cast: Cast, values: Values): Promise<Outputs> {
  let ok = true;
  const stacks = cast.request.stacks.filter(({ selected }) => selected);
  const outputs = stacks.flatMap(({ manifest }) =>
    Object.entries(manifest.outputs).map(async ([name, { value, description, sensitive }]): Promise<OutputValue> => {
      const output = { stack: manifest.name, name, sensitive: sensitive || cast.isSecret(value), description };
      try {
        const resolved = await values.resolve(value);
        return { ...output, sensitive: output.sensitive || cast.secrets.areIn(resolved), value: resolved };
      } catch (error) {
        if (!LxdcdkError.is(error)) throw error;
        if (!(error instanceof UnavailableError) || error.isOverdue) ok = false;
        return { ...output, value: null, unavailable: cast.secrets.redact(error.message) };
      }
    }),
  );
  return { outputs: await Promise.all(outputs), ok };
}
