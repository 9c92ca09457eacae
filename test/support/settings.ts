/** A count or a seed that a long run sets in the environment. */
export function wholeNumber(variable: string, fallback: number): number {
  const text = process.env[variable] || String(fallback);
  if (!/^\d+$/.test(text)) throw new Error(`${variable} is "${text}", but must be a whole number.`);
  return Number(text);
}
