import { LxdcdkError, pathMatcher } from "@lxdcdk/core/manifest";
import type { Change, Consent, ConsentKind, Plan } from "./types.js";

export interface MissingConsent {
  readonly kind: ConsentKind;
  readonly change: Change;
}

/** What a plan needs and has not been granted. */
export function missingConsent({ changes }: Plan, { restart, allowDataLoss, adopt }: Consent): MissingConsent[] {
  const grants = {
    restart: pathMatcher(restart),
    allowDataLoss: pathMatcher(allowDataLoss),
    adopt: pathMatcher(adopt),
  };
  return changes.flatMap((change) =>
    change.needs.filter((kind) => !grants[kind](change.path)).map((kind) => ({ kind, change })),
  );
}

/** A plan was applied without all the consent that it needs. Nothing has been written. */
export class ConsentError extends LxdcdkError {
  override readonly name: string = "ConsentError";

  constructor(readonly missing: readonly MissingConsent[]) {
    super(missing.map(({ kind, change }) => ({ path: change.path, message: `This needs consent: ${kind}.` })));
  }
}
