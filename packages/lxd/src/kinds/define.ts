import { keyMatcher } from "@lxdcdk/core/manifest";
import { apiPath } from "../client/index.js";
import { configField, configKeyOf, labelOf } from "../model/fields.js";
import { isBody } from "../model/shapes.js";
import { isNew } from "./draft.js";
import type { Kind } from "./kind.js";
import { listEverywhere } from "./listing.js";
import { createWithBaseline, deleteConfirmed, updateInPlace } from "./procedures.js";
import { type ImpactTable, rater } from "./rating.js";
import { recheckUsers } from "./recheck.js";

export interface KindDefinition extends Partial<Omit<Kind, "noun">> {
  readonly name: string;
  readonly noun: string | Kind["noun"];
  readonly scope: Kind["scope"];
  readonly collection: Kind["collection"];
  /** Keys and top-level fields that can be set only at creation. */
  readonly fixed?: readonly string[];
  /** Keys that the server picks when they are not given. */
  readonly chosen?: readonly string[];
  /** Without one, every edit counts as live. */
  readonly impacts?: ImpactTable;
}

/** Completes a kind with the behaviour of an ordinary resource of the REST API. */
export function defineKind({ noun, fixed, chosen, impacts, ...particular }: KindDefinition): Kind {
  const isFixed = keyMatcher(fixed);
  const isChosen = keyMatcher(chosen);
  const rateKey = rater(impacts ?? [["live", ["*"]]], "interrupt");

  const kind: Kind = {
    noun: typeof noun === "string" ? () => noun : noun,
    fields: [],
    movable: [],
    url: (address, ...below) =>
      apiPath([...kind.collection(address), address.name, ...below], {
        project: address.project,
        target: address.member,
      }),
    list: (listing) => listEverywhere(kind, listing),
    isShared: () => false,
    isIncidental: (live) => kind.isShared(live.address),
    isRunning: () => false,
    isFixed: (id) => isFixed(labelOf(id)),
    serverChooses: (id) => isFixed(labelOf(id)) || isChosen(labelOf(id)),
    rate: ({ id }) =>
      id === "description" || configKeyOf(id)?.startsWith("user.") ? { impact: "none" } : rateKey(labelOf(id)),

    attribute({ attribute, key }, { fields }) {
      const id = attribute === "config" && key !== undefined ? configField(key) : attribute;
      const value = fields.get(id);
      return typeof value === "string" ? { value } : { missing: `has no ${labelOf(id)}` };
    },
    unsettles: ({ attribute, key }, draft) =>
      isNew(draft) || draft.edits.some(({ id }) => id === (key === undefined ? attribute : configField(key))),

    read: (client, address) => client.read(kind.url(address), isBody),
    write: (client, address, body, etag) => client.write("PUT", kind.url(address), body, { etag }),
    recheck: recheckUsers,
    post({ client, draft: { address } }, body) {
      const list = apiPath(kind.collection(address), { project: address.project, target: address.member });
      return client.write("POST", list, { name: address.name, ...body });
    },
    relocate: (job) => job.client.write("POST", kind.url(job.address), { name: job.draft.address.name }),
    create: createWithBaseline,
    update: updateInPlace,
    async replace(job) {
      await kind.remove(job);
      await kind.create(job);
    },
    remove: deleteConfirmed,
    ...particular,
  };
  return kind;
}
