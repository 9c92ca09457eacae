import { DEFAULT_FEATURES } from "@lxdcdk/core/catalog";
import { type Reference, referencesIn, type Spec, type Value } from "@lxdcdk/core/manifest";
import type { ServerInfo } from "../client/index.js";
import { type Address, DEFAULT_PROJECT, keyOf } from "../model/address.js";
import { append } from "../model/collections.js";
import { configField, type Fields, isOn, unflatten } from "../model/fields.js";
import type { Live, RunQuery, ServerState } from "../model/live.js";
import type { KnownSecrets } from "../model/secret.js";
import { featureOf, type Kind, type Registry } from "../provider/kind.js";
import { liveOf } from "../provider/markers.js";
import type { Diagnostic } from "../provider/proposal.js";
import {
  constructPathOf,
  type Graph,
  type Link,
  type Resolution,
  type Resource,
  targetsOf,
} from "../provider/resource.js";
import type { PlanContext } from "./context.js";
import type { Draft } from "./draft.js";

/** A link whose target the planner may alter. */
interface DraftLink extends Link {
  readonly target?: Draft;
}

/** A draft for every resource of one server, and the links between them. */
export class ResourceGraph implements Graph {
  readonly server: ServerInfo;
  readonly query: RunQuery;
  readonly kinds: Registry;
  readonly secrets: KnownSecrets;
  readonly resources: Draft[] = [];
  readonly #byKind = new Map<string, Draft[]>();
  // Several resources share a key where cluster members each hold one of that name.
  readonly #present = new Map<string, Draft[]>();
  readonly #desired = new Map<string, Draft[]>();
  readonly #presentLinks = new Map<Draft, readonly DraftLink[]>();
  #users: Map<Draft, Draft[]> | undefined;

  constructor(
    readonly state: ServerState,
    private readonly context: PlanContext,
  ) {
    ({ server: this.server, query: this.query } = state);
    this.kinds = context.request.kinds;
    this.secrets = context.secrets;
    for (const live of state.resources) {
      index(this.#present, this.add(this.kinds.get(live.address.kind), live.address, live), live.fields);
    }
  }

  add(kind: Kind, address: Address, live?: Live): Draft {
    const fields = live?.gone ? undefined : live?.fields;
    const draft: Draft = {
      kind,
      graph: this,
      address,
      live,
      desired: undefined,
      selected: false,
      action: undefined,
      before: fields,
      after: fields,
      marker: live?.marker,
      edits: [],
      impact: "none",
      hasWork: false,
      rolling: false,
      waitsFor: [],
      notes: [],
      reaches: [],
      pendingRestart: [],
      masked: undefined,
    };
    this.resources.push(draft);
    append(this.#byKind, kind.name, draft);
    return draft;
  }

  /** Takes out drafts of what is in a parent, and adds others. It must come before any user is looked up. */
  replaceContents(parent: Draft, leaving: ReadonlySet<Draft>, coming: readonly Live[]): void {
    const keep = (drafts: Draft[] = []): void =>
      void drafts.splice(0, Infinity, ...drafts.filter((it) => !leaving.has(it)));
    if (leaving.size > 0) keep(this.resources);
    for (const kind of new Set([...leaving].map(({ kind }) => kind.name))) keep(this.#byKind.get(kind));
    for (const { address } of leaving) keep(this.#present.get(keyOf(address)));
    if (!parent.live) index(this.#present, parent, undefined);
    for (const live of coming)
      index(this.#present, this.add(this.kinds.get(live.address.kind), live.address, live), live.fields);
  }

  /** Lets references find a draft under its desired names. */
  indexDesired(draft: Draft): void {
    index(this.#desired, draft, draft.desired?.fields);
  }

  /** What is at exactly this address now. */
  presentAt(address: Address): readonly Draft[] {
    return this.#present.get(keyOf(address))?.filter(({ live }) => live?.address.name === address.name) ?? [];
  }

  /** Reads the resource at an address, for a kind whose list may leave it out. */
  unlisted(kind: Kind, address: Address): Live | undefined {
    const lookUp = kind.api?.lookUp;
    const body = lookUp && this.query({ id: keyOf(address), run: (client) => lookUp(client, address) });
    return body && liveOf(kind, address, body);
  }

  all(kind: string): readonly Draft[] {
    return this.#byKind.get(kind) ?? [];
  }

  readonly find = (address: Address): Draft | undefined => this.#candidates(address, "after")[0];

  /** The project in which the server keeps a resource when it is sent to the project `name`. */
  holdingProject(kind: Kind, name: string): string | undefined {
    if (kind.facts.scope === "server") return undefined;
    const feature = featureOf(kind, this.server);
    const project = feature && name !== DEFAULT_PROJECT && this.find({ kind: "project", name });
    return !project || hasFeature(project, feature) ? name : DEFAULT_PROJECT;
  }

  parentOf(draft: Draft): Draft | undefined {
    const { kind, desired, live } = draft;
    if (kind.facts.parentKind === undefined) return undefined;
    const { parent = "", ...place } = desired || !live ? draft.address : live.address;
    const address = { ...place, kind: kind.facts.parentKind, name: parent };
    return nearest(this.#candidates(address, desired ? "after" : "before"), place.member);
  }

  links(draft: Draft, when: "before" | "after"): readonly DraftLink[] {
    if (when === "after") return draft.after ? this.linksIn(draft, unflatten(draft.after)) : [];
    const { live } = draft;
    if (!live) return [];
    const links = this.#presentLinks.get(draft) ?? this.#link(draft, live.address, unflatten(live.fields), "before");
    this.#presentLinks.set(draft, links);
    return links;
  }

  /** What a draft would refer to if it had this spec. */
  linksIn(draft: Draft, spec: Spec): readonly DraftLink[] {
    return this.#link(draft, draft.address, spec, "after");
  }

  users(draft: Draft): readonly Draft[] {
    if (!this.#users) {
      this.#users = new Map();
      for (const user of this.resources) {
        for (const target of new Set(targetsOf(this.links(user, "before")))) append(this.#users, target, user);
      }
    }
    return this.#users.get(draft) ?? [];
  }

  /** Gives a draft pinned values, which make it a user of what they refer to. */
  pin(draft: Draft, values: Fields): void {
    draft.before = new Map([...(draft.before ?? []), ...values]);
    draft.pinned = new Map([...(draft.pinned ?? []), ...values]);
    for (const target of targetsOf(this.linksIn(draft, unflatten(values)))) {
      if (!this.users(target).includes(draft) && this.#users) append(this.#users, target, draft);
    }
  }

  resolve(value: Value): Resolution {
    return this.context.resolve(value);
  }

  isSecret(value: Value | undefined): boolean {
    return this.context.isSecret(value);
  }

  /** Fails the plan. */
  refuse(draft: Draft, diagnostic: Diagnostic): void {
    this.context.problems.push({ path: constructPathOf(draft), ...diagnostic });
  }

  notice(draft: Draft, diagnostic: Diagnostic): void {
    this.context.notices.push({ path: constructPathOf(draft), ...diagnostic });
  }

  warn(draft: Draft, diagnostic: Diagnostic): void {
    this.context.warn({ path: constructPathOf(draft), ...diagnostic });
  }

  noteUncompared(draft: Draft, diagnostic: Diagnostic): void {
    if (this.context.request.options.strict) this.refuse(draft, diagnostic);
    else this.notice(draft, diagnostic);
  }

  #link(draft: Draft, address: Address, spec: Spec, when: "before" | "after"): DraftLink[] {
    const { kind, desired, live } = draft;
    const ofKind = kind.references?.of?.(spec, when === "after" ? desired : undefined) ?? [];
    const references = ancestorReferences(kind, address).concat(referencesIn(spec), ofKind);
    const home = address.project ?? desired?.project;
    const links = references.map((reference) => {
      const { kind, project = home, pool, parent, name } = reference;
      const candidates = this.#candidates({ kind, project, pool, parent, name }, when);
      return {
        reference,
        target: nearest(candidates, address.member ?? live?.body.location ?? desired?.manifest.target),
      };
    });
    // A macvlan or physical network may be named after the host interface that is its parent.
    return links.filter(({ target }) => target !== draft);
  }

  #candidates(address: Address, when: "before" | "after"): readonly Draft[] {
    const kind = this.kinds.find(address.kind);
    if (!kind) return [];
    const project = this.holdingProject(kind, address.project ?? DEFAULT_PROJECT);
    const found = this.#at(keyOf({ ...address, project }), when);
    if (found.length === 0 && when === "after" && kind.facts.scope === "server")
      return this.#lookUp(kind, address.name);
    if (found.length > 0 || !kind.facts.namedServerWide) return found;
    return this.all(kind.name).flatMap((draft) =>
      draft.address.name === address.name ? this.#at(keyOf(draft.address), when) : [],
    );
  }

  /** Reads a server-wide resource by name, since a restricted client may read one that it cannot list. */
  #lookUp(kind: Kind, name: string): Draft[] {
    const address = { kind: kind.name, name };
    const live = this.#present.has(keyOf(address)) ? undefined : this.unlisted(kind, address);
    if (!live) return [];
    const draft = this.add(kind, address, live);
    index(this.#present, draft, live.fields);
    return [draft];
  }

  #at(key: string, when: "before" | "after"): readonly Draft[] {
    const present = this.#present.get(key) ?? [];
    if (when === "before") return present;
    return this.#desired.get(key) ?? present.filter(({ desired, selected }) => !(desired && selected));
  }
}

function index(resources: Map<string, Draft[]>, draft: Draft, fields: Fields | undefined): void {
  const aliases = (fields && draft.kind.references?.aliases?.(fields)) ?? [];
  const { address } = draft;
  append(resources, keyOf(address), draft);
  for (const name of aliases) if (name !== address.name) append(resources, keyOf({ ...address, name }), draft);
}

function nearest(sameName: readonly Draft[], member: string | undefined): Draft | undefined {
  if (sameName.length < 2) return sameName[0];
  // A new resource gets its member only when it is planned. Until then, its target stands for that.
  const isDeclaredThere = ({ live, desired }: Draft): boolean => !live && desired?.manifest.target === member;
  return sameName.find(({ address }) => address.member === member) ?? sameName.find(isDeclaredThere) ?? sameName[0];
}

/** Whether a project will hold its own resources of some kind. */
function hasFeature(resource: Resource, feature: string): boolean {
  const id = configField(feature);
  const { desired, live } = resource;
  const isDropped =
    desired && !desired.ignores(id) && live?.marker?.declared[id] && resource.address.name !== DEFAULT_PROJECT;
  const value = desired?.fields.get(id) ?? (isDropped ? undefined : live?.fields.get(id));
  return value === undefined ? (!live || !!isDropped) && DEFAULT_FEATURES.includes(feature) : isOn(value);
}

/** The references to the project, pool and parent that a resource is in. */
function ancestorReferences({ facts: { parentKind } }: Kind, { project, pool, parent }: Address): Reference[] {
  const references: Reference[] = [];
  if (project !== undefined)
    references.push({ kind: "project", name: project, field: ["project"], optional: project === DEFAULT_PROJECT });
  if (pool !== undefined) references.push({ kind: "storage-pool", name: pool, field: ["pool"] });
  if (parent !== undefined && parentKind) references.push({ kind: parentKind, name: parent, pool, field: ["parent"] });
  return references;
}

export function isAncestorReference({ field }: Reference): boolean {
  return field.length === 1 && ["project", "pool", "parent"].includes(field[0] ?? "");
}
