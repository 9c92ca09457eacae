import { type Problem, type Reference, referencesIn, type Spec, type Value } from "@lxdcdk/core/manifest";
import type { Resolution, Scene } from "../kinds/draft.js";
import { constructPathOf, type Draft, isRunning, type Link, type Remark } from "../kinds/draft.js";
import { enclosuresOf, landingProject } from "../kinds/enclosure.js";
import { KINDS, kindOf } from "../kinds/index.js";
import type { Kind } from "../kinds/kind.js";
import { liveOf } from "../kinds/live.js";
import { type Address, DEFAULT_PROJECT, keyOf } from "../model/address.js";
import { append, closureOf } from "../model/collections.js";
import { type Fields, unflatten } from "../model/fields.js";
import type { Live, World } from "../model/live.js";
import type { KnownSecrets } from "../model/secret.js";

/** What the scenes of one plan have in common. */
export interface Backdrop {
  readonly problems: Problem[];
  readonly notices: Problem[];
  readonly secrets: KnownSecrets;
  resolve(value: Value): Resolution;
  isSecret(value: Value | undefined): boolean;
}

/** A draft for every resource of one server, and the links between them. */
export class ServerScene implements Scene {
  readonly drafts: Draft[] = [];
  readonly #byKind = new Map<string, Draft[]>();
  // Several resources share a key where cluster members each hold one of that name.
  readonly #present = new Map<string, Draft[]>();
  readonly #declared = new Map<string, Draft[]>();
  readonly #presentLinks = new Map<Draft, readonly Link[]>();
  #users: Map<Draft, Draft[]> | undefined;

  constructor(
    readonly world: World,
    private readonly backdrop: Backdrop,
  ) {
    for (const live of world.resources) {
      index(this.#present, this.add(kindOf(live.address.kind), live.address, live), live.fields);
    }
  }

  get secrets(): KnownSecrets {
    return this.backdrop.secrets;
  }

  add(kind: Kind, address: Address, live?: Live): Draft {
    const fields = live?.gone ? undefined : live?.fields;
    const draft: Draft = {
      kind,
      scene: this,
      address,
      live,
      declared: undefined,
      selected: false,
      action: undefined,
      before: fields,
      after: fields,
      marker: live?.marker,
      edits: [],
      impact: "none",
      hasWork: false,
      rolling: false,
      handovers: [],
      notes: [],
      reaches: [],
      pendingRestart: [],
      masked: [],
    };
    this.drafts.push(draft);
    append(this.#byKind, kind.name, draft);
    return draft;
  }

  /** Lets references find a draft under the names that it is declared with. */
  announce(draft: Draft): void {
    index(this.#declared, draft, draft.declared?.wanted);
  }

  /** What is at exactly this address now. */
  presentAt(address: Address): readonly Draft[] {
    return this.#present.get(keyOf(address))?.filter(({ live }) => live?.address.name === address.name) ?? [];
  }

  /** What is at an address that its kind's list may have left out. */
  unlisted(kind: Kind, address: Address): Live | undefined {
    const { lookUp } = kind;
    const body = lookUp && this.world.ask({ id: keyOf(address), answer: (client) => lookUp(client, address) });
    return body && liveOf(kind, address, body);
  }

  all(kind: string): readonly Draft[] {
    return this.#byKind.get(kind) ?? [];
  }

  readonly find = (address: Address): Draft | undefined => this.#candidates(address, "after")[0];

  parentOf(draft: Draft): Draft | undefined {
    const { kind, declared, live } = draft;
    if (kind.parentKind === undefined) return undefined;
    const { parent = "", ...place } = declared || !live ? draft.address : live.address;
    const address = { ...place, kind: kind.parentKind, name: parent };
    return nearest(this.#candidates(address, declared ? "after" : "before"), place.member);
  }

  links(draft: Draft, when: "before" | "after"): readonly Link[] {
    if (when === "after") return draft.after ? this.linksIn(draft, unflatten(draft.after)) : [];
    const { live } = draft;
    if (!live) return [];
    const links = this.#presentLinks.get(draft) ?? this.#link(draft, live.address, unflatten(live.fields), "before");
    this.#presentLinks.set(draft, links);
    return links;
  }

  /** What a draft would refer to if it had this spec. */
  linksIn(draft: Draft, spec: Spec): readonly Link[] {
    return this.#link(draft, draft.address, spec, "after");
  }

  users(draft: Draft): readonly Draft[] {
    if (!this.#users) {
      this.#users = new Map();
      for (const user of this.drafts) {
        for (const target of new Set(targetsOf(this.links(user, "before")))) append(this.#users, target, user);
      }
    }
    return this.#users.get(draft) ?? [];
  }

  hold(draft: Draft, values: Fields): void {
    draft.before = new Map([...(draft.before ?? []), ...values]);
    draft.held = new Map([...(draft.held ?? []), ...values]);
    for (const target of targetsOf(this.linksIn(draft, unflatten(values)))) {
      if (!this.users(target).includes(draft) && this.#users) append(this.#users, target, draft);
    }
  }

  runningUsers(draft: Draft): readonly Draft[] {
    return [...closureOf(this.users(draft), (user) => this.users(user))].filter(isRunning);
  }

  resolve(value: Value): Resolution {
    return this.backdrop.resolve(value);
  }

  isSecret(value: Value | undefined): boolean {
    return this.backdrop.isSecret(value);
  }

  refuse(draft: Draft, remark: Remark): void {
    this.backdrop.problems.push({ path: constructPathOf(draft), ...remark });
  }

  notice(draft: Draft, remark: Remark): void {
    this.backdrop.notices.push({ path: constructPathOf(draft), ...remark });
  }

  #link(draft: Draft, address: Address, spec: Spec, when: "before" | "after"): Link[] {
    const { kind, declared, live } = draft;
    const references: Reference[] = [
      ...enclosuresOf(kind, address),
      ...referencesIn(spec),
      ...(kind.references?.(spec, when === "after" ? declared?.resource : undefined) ?? []),
    ];
    const home = address.project ?? declared?.project;
    return references.flatMap((reference) => {
      const { kind, project = home, pool, parent, name } = reference;
      const candidates = this.#candidates({ kind, project, pool, parent, name }, when);
      const target = nearest(candidates, address.member ?? live?.body.location);
      // A macvlan or physical network may be named after the host interface that is its parent.
      return target === draft ? [] : [{ reference, target }];
    });
  }

  #candidates(address: Address, when: "before" | "after"): readonly Draft[] {
    const kind = KINDS.get(address.kind);
    if (!kind) return [];
    const project = landingProject(kind, address.project ?? DEFAULT_PROJECT, this.find);
    const found = this.#at(keyOf({ ...address, project }), when);
    if (found.length === 0 && when === "after" && kind.scope === "server") return this.#lookUp(kind, address.name);
    if (found.length > 0 || !kind.namedServerWide) return found;
    return this.all(kind.name).flatMap((draft) =>
      draft.address.name === address.name ? this.#at(keyOf(draft.address), when) : [],
    );
  }

  /** What belongs to the whole server may be open to a client that is not allowed to list it. */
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
    return this.#declared.get(key) ?? present.filter(({ declared, selected }) => !(declared && selected));
  }
}

export function targetsOf(links: readonly Link[]): Draft[] {
  return links.flatMap(({ target }) => target ?? []);
}

function index(drafts: Map<string, Draft[]>, draft: Draft, fields: Fields | undefined): void {
  const aliases = (fields && draft.kind.aliases?.(fields)) ?? [];
  const { address } = draft;
  append(drafts, keyOf(address), draft);
  for (const name of aliases) if (name !== address.name) append(drafts, keyOf({ ...address, name }), draft);
}

function nearest(namesakes: readonly Draft[], member: unknown): Draft | undefined {
  return (namesakes.length > 1 && namesakes.find(({ address }) => address.member === member)) || namesakes[0];
}
