import type { Json } from "@lxdcdk/core/manifest";
import type { Explanation } from "@lxdcdk/lxd";
import { indent, type Line, table, toned } from "./text.js";
import { blockLines, blockValue, inlineValue, needsSeveralLines } from "./value.js";
import { fieldName, qualifiedName } from "./vocabulary.js";

/** Each effective value with its source, and under it the values that it hides. */
export function renderExplanation(explanation: Explanation): Line[] {
  const { kind, project, entries } = explanation;
  const rows = entries.flatMap(({ field, value, secret, source, overrides }) => [
    ...valueRows([fieldName(field)], secret ? "(secret)" : value, source),
    ...overrides.flatMap((hidden) =>
      valueRows([toned("dim", "  overrides")], secret ? "(secret)" : hidden.value, hidden.source),
    ),
  ]);
  return [
    [`${kind} `, toned("bold", qualifiedName(explanation)), toned("dim", ` in project ${project}`)],
    ...indent(rows.length > 0 ? table(rows) : [["Nothing is set."]]),
  ];
}

function valueRows(label: Line, value: Json, source: string): Line[][] {
  const [first = "", ...rest] = needsSeveralLines(value) ? blockLines(blockValue(value)) : [inlineValue(value)];
  return [[label, [first], [toned("cyan", source)]], ...rest.map((line) => [[" "], [line]])];
}
