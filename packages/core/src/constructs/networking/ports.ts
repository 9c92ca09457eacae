import type { Text } from "../../manifest/index.js";
import { splitList } from "../../manifest/index.js";
import { describeValue } from "../../synth/values.js";
import type { ResourceBuilder } from "../builder.js";

/** A port, a range such as `"8000-8010"`, or several of them in a list or with commas between. */
export type Ports = number | string | readonly (number | string)[];

export type PortRange = readonly [first: number, last: number];

export interface NormalizedPorts {
  readonly text?: Text;
  /** Empty if there are none, or if they are wrong or not known yet. */
  readonly ranges: readonly PortRange[];
}

export function normalizePorts(builder: ResourceBuilder, given: Ports | undefined, field: string): NormalizedPorts {
  if (given === undefined) return { ranges: [] };
  const items = splitList([given].flat().join(","));
  const text = builder.text(items.join(","), field);
  if (typeof text !== "string") return { text, ranges: [] };
  const ranges = items.map(rangeOf);
  if (ranges.length > 0 && ranges.every((range) => range !== undefined)) return { text, ranges };
  const wrong = describeValue(items[ranges.indexOf(undefined)] ?? "");
  builder.error(field, `Expected a port up to 65535 or a range such as "8000-8010", but got ${wrong}.`);
  return { text, ranges: [] };
}

function rangeOf(item: string): PortRange | undefined {
  const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(item) ?? [];
  return Number(first) <= Number(last) && Number(last) <= 65535 ? [Number(first), Number(last)] : undefined;
}

/** Traffic goes to the port it came to, all to one port, or to as many ports as are listened on. */
export function checkPortCounts(
  builder: ResourceBuilder,
  listen: NormalizedPorts,
  target: NormalizedPorts,
  field: string,
): void {
  const [listening, targeted] = [countOf(listen), countOf(target)];
  if (listening === 0 || targeted <= 1 || targeted === listening) return;
  const message = `There are ${targeted} target ports for ${listening} listen ${listening === 1 ? "port" : "ports"}.`;
  builder.error(field, message, "Give one target port, or one for each listen port.");
}

function countOf({ ranges }: NormalizedPorts): number {
  return ranges.reduce((count, [first, last]) => count + last - first + 1, 0);
}
