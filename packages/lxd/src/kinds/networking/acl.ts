import { apiPath } from "../../client/index.js";
import { keyOf } from "../../model/address.js";
import { unflatten } from "../../model/fields.js";
import { defineKind } from "../define.js";
import type { Draft } from "../draft.js";
import type { Job } from "../job.js";
import type { Kind } from "../kind.js";
import { network } from "../network.js";
import { createWithBaseline, deleteConfirmed, planned, updateInPlace } from "../procedures.js";
import { inTurn } from "../turns.js";
import { ACL, DIRECTIONS, subjectsOf, withoutSubject } from "./acl-subjects.js";
import { entriesAt, normalises } from "./entries.js";
import { refuseRenameInUse, requireExtension } from "./refusals.js";

// ACLs may name themselves and each other, yet the server takes only names that exist, and deletes none that is named.
// No order of whole ACLs satisfies that, so such a loop is closed and opened in two steps.
export const acl: Kind = defineKind({
  name: ACL,
  noun: "ACL",
  scope: "project",
  feature: network.feature,
  extensions: ["network_acl"],
  allProjectsExtension: "network_acls_all_projects",
  collection: () => ["network-acls"],
  movable: ["name"],
  fields: DIRECTIONS,
  storesAsGiven: true,
  storedAs: normalises(DIRECTIONS),
  references: subjectsOf,

  review(draft) {
    refuseRenameInUse(draft);
    for (const direction of DIRECTIONS) {
      if (!entriesAt(draft.declared?.wanted, direction).some(({ action }) => action === "allow-stateless")) continue;
      requireExtension(draft, "network_acl_stateless", direction, 'The action "allow-stateless"');
    }
  },

  // Each write has the server set the rules of all of a network's ACLs anew, so two at once could leave old ones in force.
  write: (client, address, body, etag) =>
    inTurn(client, ACL, () => client.write("PUT", acl.url(address), body, { etag })),

  async create(job) {
    await reserveNamed(job);
    const made = await job.once(keyOf(job.draft.address), () => createWithBaseline(job).then(() => "whole"));
    if (made !== "whole") await job.commit();
  },

  async update(job) {
    await reserveNamed(job);
    await updateInPlace(job);
  },

  remove: (job) => deleteConfirmed(job, () => leaveDoomedRules(job)),
});

/** Makes an empty ACL for each one that the rules name and that is yet to be created. */
async function reserveNamed(job: Job): Promise<void> {
  const { scene, address, after = new Map() } = job.draft;
  const names = subjectsOf(unflatten(after)).filter(({ kind }) => kind === ACL);
  for (const named of new Set(names.map(({ name }) => scene.find({ ...address, name })))) {
    if (named?.action === "create") await job.once(keyOf(named.address), () => postEmpty(job, named));
  }
}

async function postEmpty(job: Job, draft: Draft): Promise<"empty"> {
  const { name, project } = draft.address;
  const body = await job.bodyOf(new Map(), { ...planned(draft).marker, unfinished: { create: true } });
  await job.client.write("POST", apiPath(acl.collection(draft.address), { project }), { name, ...body });
  return "empty";
}

/** Takes its name out of the ACLs that are deleted after it. */
async function leaveDoomedRules(job: Job): Promise<void> {
  const { draft, address } = job;
  for (const user of draft.scene.users(draft).filter(({ kind, action }) => kind === acl && action === "delete")) {
    await job.revise(user, ({ fields, marker }) => ({
      changes: DIRECTIONS.map((id) => ({ id, after: withoutSubject(entriesAt(fields, id), address.name) })),
      marker,
    }));
  }
}
