import type { Json } from "@lxdcdk/core/manifest";
import type { OutputValue } from "@lxdcdk/lxd";
import { groupBy, type Line, table, toned } from "./text.js";
import { blockLines, blockValue, inlineValue, needsSeveralLines } from "./value.js";

export function outputPath({ stack, name }: OutputValue): string {
  return `${stack}/${name}`;
}

export function renderOutputs(outputs: readonly OutputValue[], showSensitive = false): Line[] {
  return table(
    outputs.flatMap((output) => {
      const [first = [], ...rest] = valueLines(output, showSensitive);
      const description = output.description ? [toned("dim", `# ${output.description}`)] : [];
      return [[[toned("cyan", outputPath(output))], first, description], ...rest.map((line) => [[" "], line])];
    }),
  );
}

function valueLines({ value, sensitive, unavailable }: OutputValue, showSensitive: boolean): Line[] {
  if (unavailable !== undefined) return [[toned("yellow", `(unavailable: ${unavailable})`)]];
  if (sensitive && !showSensitive) return [[toned("dim", "(sensitive)")]];
  return (needsSeveralLines(value) ? blockLines(blockValue(value)) : [inlineValue(value)]).map((line) => [line]);
}

/** Values by stack and name. One that is hidden or unavailable is `null`. */
export function outputsByStack(outputs: readonly OutputValue[], showSensitive = false): Record<string, Json> {
  const entry = ({ name, value, sensitive }: OutputValue) => [name, sensitive && !showSensitive ? null : value];
  const stacks = [...groupBy(outputs, (output) => output.stack)];
  return Object.fromEntries(stacks.map(([stack, group]) => [stack, Object.fromEntries(group.map(entry))]));
}
