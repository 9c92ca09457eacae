import { unlessMissing } from "../client/index.js";
import { DEFAULT_PROJECT } from "../model/address.js";
import { configKeyOf, isOn, labelOf } from "../model/fields.js";
import { defineKind } from "./define.js";
import { type Draft, titlesOf } from "./draft.js";
import { deleteConfirmed } from "./procedures.js";

/** The features that a new project has unless it is told otherwise. */
export const ON_BY_DEFAULT = [
  "features.images",
  "features.profiles",
  "features.storage.volumes",
  "features.storage.buckets",
];

export const project = defineKind({
  name: "project",
  noun: "project",
  scope: "server",
  collection: () => ["projects"],
  movable: ["name"],
  chosen: ["features.*"],
  impacts: [["none", ["*"]]],
  isShared: ({ name }) => name === DEFAULT_PROJECT,

  review(draft) {
    if (!draft.live || !draft.after) return;
    const contents = contentsOf(draft).filter((content) => content.action !== "delete");
    if (contents.length === 0) return;
    const reason = `while it holds ${titlesOf(contents)}.`;
    if (draft.action === "rename") {
      draft.scene.refuse(draft, { field: "name", message: `The server cannot rename a project ${reason}` });
    }
    for (const { id, before, after } of draft.edits) {
      const key = configKeyOf(id);
      // Zones alone can be switched on later.
      const allowed = isOn(before) === isOn(after) || (key === "features.networks.zones" && isOn(after));
      if (!key?.startsWith("features.") || allowed) continue;
      draft.scene.refuse(draft, {
        field: labelOf(id),
        message: `The server cannot change a project's features ${reason}`,
      });
    }
  },

  remove: (job) =>
    deleteConfirmed(job, async () => {
      // Images that the server cached for the project's instances would keep it from being empty.
      const cached = contentsOf(job.draft).filter(({ kind, live }) => live && kind.isIncidental(live));
      await Promise.all(
        cached.map(({ kind, address }) => unlessMissing(job.client.write("DELETE", kind.url(address)))),
      );
    }),
});

function contentsOf(draft: Draft): Draft[] {
  return draft.scene.users(draft).filter(({ kind, address }) => !kind.isShared(address));
}

/** Whether a project will hold its own resources of some kind. */
export function hasFeature(draft: Draft, feature: string): boolean {
  const id = `config ${feature}`;
  const value = draft.declared?.wanted.get(id) ?? draft.live?.fields.get(id);
  return value === undefined ? !draft.live && ON_BY_DEFAULT.includes(feature) : isOn(value);
}
