import { type Draft, titlesOf } from "../draft.js";

/** Fails the plan if a field uses what this server would refuse, or worse, drop without a word. */
export function requireExtension(draft: Draft, extension: string, field: string, feature: string): void {
  if (!draft.declared || draft.scene.world.server.extensions.has(extension)) return;
  draft.scene.refuse(draft, {
    field,
    message: `${feature} needs the API extension ${extension}, which this server lacks.`,
  });
}

/** What will still use a resource when the plan has run, other than what lives in it. */
export function lastingUsers(draft: Draft): Draft[] {
  const { scene } = draft;
  return scene.users(draft).filter((user) => scene.parentOf(user) !== draft && user.action !== "delete");
}

export function refuseRenameInUse(draft: Draft): void {
  const users = draft.action === "rename" ? lastingUsers(draft) : [];
  if (users.length === 0) return;
  draft.scene.refuse(draft, {
    field: "name",
    message: `The server cannot rename this ${draft.kind.noun()} while it is used by ${titlesOf(users)}.`,
    mend: "Keep its name, or declare a second one and move them to it.",
  });
}
