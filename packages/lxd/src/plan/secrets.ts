import { inputsOf, type Problem } from "@lxdcdk/core/manifest";
import type { Edit } from "../kinds/draft.js";
import type { Cast } from "./cast.js";

/** Hides each edit, note and message that holds the value of a secret, under whichever key it turns up. */
export function hideSecretValues({ drafts, secrets, problems, notices }: Cast): void {
  // The value that a secret field has now is most likely an earlier secret.
  const edits = drafts.flatMap((draft) => draft.edits);
  secrets.add(edits.flatMap(({ secret, before }) => (secret && typeof before === "string" ? before : [])));

  const hide = (text: string): string => (secrets.areIn(text) ? secrets.redact(text) : text);
  for (const draft of drafts.filter(({ action }) => action)) {
    draft.edits = draft.edits.map((edit) => (secrets.areIn(textsOf(edit)) ? { ...edit, secret: true } : edit));
    draft.notes.splice(0, Infinity, ...draft.notes.map(hide));
  }
  const hideIn = ({ message, mend, ...place }: Problem): Problem => ({
    ...place,
    message: hide(message),
    ...(mend !== undefined && { mend: hide(mend) }),
  });
  for (const list of [problems, notices]) for (const [index, each] of list.entries()) list[index] = hideIn(each);
}

/** A value that still holds tokens is never shown. */
function textsOf({ before, after }: Edit): unknown[] {
  return [before, after].filter((value) => inputsOf(value).length === 0);
}
