import { closestTo, LxdcdkError, type Problem } from "@lxdcdk/core/manifest";

/** A context key is mistyped. A command that could do without the app must not go on, as it may be in the wrong place. */
export class ContextError extends LxdcdkError {}

/** Returns a warning for each given key that the app never asked for. Throws if one looks like a key that it did ask for. */
export function checkContextKeys(
  asked: ReadonlySet<string> | undefined,
  given: { readonly flags: readonly string[]; readonly settings: readonly string[] },
): Problem[] {
  const unused = [...new Set([...given.flags, ...given.settings])].filter((key) => asked && !asked.has(key));
  const messageOf = (key: string): string => `The app never asked for the context key "${key}".`;
  const mistyped = unused.flatMap((key) => {
    // A flag that is meant to override lxdcdk.json is mistyped even though that file gives the key.
    const others = given.flags.includes(key) ? given.flags : [...given.flags, ...given.settings];
    const meant = closestTo(
      key,
      [...(asked ?? [])].filter((each) => !others.includes(each)),
    );
    return meant === undefined ? [] : { message: messageOf(key), mend: `Did you mean "${meant}"?` };
  });
  if (mistyped.length > 0) throw new ContextError(mistyped);
  return unused.map((key) => ({ message: messageOf(key) }));
}
