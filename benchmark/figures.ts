/** Measurements by name. */
export class Samples {
  readonly #values = new Map<string, number[]>();

  add(name: string, value: number): void {
    this.#values.set(name, [...(this.#values.get(name) ?? []), value]);
  }

  /** `NaN` for what was not measured. */
  median(name: string): number {
    const sorted = (this.#values.get(name) ?? []).toSorted((one, other) => one - other);
    const middle = (sorted.length - 1) / 2;
    return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
  }
}

export const seconds = (value: number): string =>
  Number.isNaN(value) ? "-" : `${value.toFixed(value < 10 ? 2 : 1)} s`;
export const ratio = (value: number, base: number): string => `${(value / base).toFixed(2)} ×`;

export function printTable(header: readonly string[], rows: readonly (readonly (string | number)[])[]): void {
  const lines = [header, header.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`);
  console.log(`\n${lines.join("\n")}`);
}
