import { type Draft, isRunning } from "../kinds/draft.js";

/** Rates a draft's edits by its kind's table. With nothing running on it, none has an impact. */
export function rateEdits(draft: Draft): void {
  if (draft.edits.length === 0 || !(isRunning(draft) || draft.scene.runningUsers(draft).length > 0)) return;
  for (const edit of draft.edits) Object.assign(edit, draft.kind.rate(edit));
}
