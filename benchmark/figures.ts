/** Measurements by name. */
export class Samples {
  readonly #values = new Map<string, number[]>();

  add(name: string, value: number): void {
    this.#values.set(name, [...(this.#values.get(name) ?? []), value]);
  }

  /** `NaN` for what was not measured. */
  median(name: string): number {
    return quantile(this.#values.get(name) ?? [], 0.5);
  }

  /**
   * The median and the middle half of the ratios of each measurement to the one of `base` from the same round. A shared
   * machine changes its speed within seconds, so two medians may come from different speeds.
   */
  ratios(name: string, base: string): [median: string, middleHalf: string] {
    const bases = this.#values.get(base) ?? [];
    const ratios = (this.#values.get(name) ?? []).map((value, index) => value / (bases[index] ?? Number.NaN));
    return [ratio(quantile(ratios, 0.5), 1), [0.25, 0.75].map((at) => quantile(ratios, at).toFixed(2)).join(" to ")];
  }
}

function quantile(values: readonly number[], fraction: number): number {
  const sorted = values.toSorted((one, other) => one - other);
  const index = (sorted.length - 1) * fraction;
  const [below = Number.NaN, above = Number.NaN] = [sorted[Math.floor(index)], sorted[Math.ceil(index)]];
  return below + (above - below) * (index % 1);
}

export const seconds = (value: number): string =>
  Number.isNaN(value) ? "-" : `${value.toFixed(value < 10 ? 2 : 1)} s`;
export const ratio = (value: number, base: number): string => `${(value / base).toFixed(2)} ×`;

export function printTable(header: readonly string[], rows: readonly (readonly (string | number)[])[]): void {
  const lines = [header, header.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`);
  console.log(`\n${lines.join("\n")}`);
}
