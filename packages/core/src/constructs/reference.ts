/** Something on the server that has a name: a construct, or what a `fromName` returned. */
export interface Named<Kind extends string> {
  /** Its kind in the manifest. */
  readonly kind: Kind;
  /** Its name on the server. */
  readonly name: string;
}

/** A construct, or the name of something that need not be in the app. Both order the work alike. */
export type Ref<Kind extends string> = string | Named<Kind>;

export function nameOf(ref: Ref<string>): string;
export function nameOf(ref: Ref<string> | undefined): string | undefined;
export function nameOf(ref: Ref<string> | undefined): string | undefined {
  // Constructors call this before their properties are checked.
  const name: unknown = typeof ref === "string" ? ref : ref?.name;
  return typeof name === "string" ? name : undefined;
}
