import type { AttributeToken, Json, Reference, ResourceManifest, Spec, Value } from "@lxdcdk/core/manifest";
import type { Client, ServerInfo } from "../client/index.js";
import type { Address } from "../model/address.js";
import type { Body, Fields } from "../model/fields.js";
import type { Rating } from "../model/impact.js";
import type { Ask, Live } from "../model/live.js";
import type { Declared, Draft, Edit } from "./draft.js";
import type { Job } from "./job.js";

/** All that is particular to one kind of resource. `defineKind` supplies what most kinds have in common. */
export interface Kind extends Placing, Comparing, Reviewing, Applying, Showing {
  readonly name: string;
  noun(fields?: Fields): string;
}

interface Placing {
  readonly scope: "server" | "project";
  /** The project key without which the kind lands in the default project. */
  readonly feature?: string;
  /** The key that took the place of `feature` on servers that lack this extension. */
  readonly formerFeature?: { readonly key: string; readonly until: string };
  /** Its name is unique on the server, so a reference finds it in any project. */
  readonly namedServerWide?: true;
  readonly inPool?: true;
  readonly parentKind?: string;
  /** The API extension that a server needs. Any one of them will do. */
  readonly extensions?: readonly string[];
  /** The API extension with which one request lists it in every project. */
  readonly allProjectsExtension?: string;
  /** Where its marker is kept if it has no config: on its parent, or on a profile kept for that purpose. */
  readonly markerHost?: "parent" | "ledger";
  /** The path of the list that it is in. */
  collection(address: Omit<Address, "name">): string[];
  url(address: Address, ...below: string[]): string;
  /** `null`: the server has no list of them, so they are known by their markers, and `review` compares them. */
  readonly list: ((listing: Listing) => Promise<Found[]>) | null;
  /** For a kind whose list may leave out what no stack owns: reads the one at a declared address. */
  lookUp?(client: Client, address: Address): Promise<Body | undefined>;
  /** Further names by which references find it. */
  aliases?(fields: Fields): readonly string[];
  /** What it refers to, beyond the keys that mean the same on every kind. Only a declared one has a `resource`. */
  references?(spec: Spec, resource?: ResourceManifest): Reference[];
  /** It can be neither created nor deleted, so it is owned key by key. */
  isShared(address: Address): boolean;
  /** It is no one's work, and goes quietly with whatever holds it. */
  isIncidental(live: Live): boolean;
  isRunning(live: Live): boolean;
  /** Corrects what the marker of a resource that has just been read says. */
  settle?(live: Live): Live;
}

interface Comparing {
  /** The top-level fields that are compared, besides description, config and devices. */
  readonly fields: readonly string[];
  /** The server adds nothing at creation, so there is no baseline to take. */
  readonly storesAsGiven?: true;
  /** Fields that can be set only at creation. */
  isFixed(id: string): boolean;
  /** Fields that the server picks when they are not given. They stay when they leave the code. */
  serverChooses(id: string, live?: Fields): boolean;
  /** Whether a live value is the server's way of storing a declared one. */
  storedAs?(id: string, wanted: Json, actual: Value, codeChanged: boolean, live: Fields): boolean;
  /** What a new one would be handed, and by whom. `fields` is absent where that cannot be read. */
  inherited?(draft: Draft): { readonly source: string; readonly fields?: Fields };
  /** Keys that the resource's options say to leave alone, as `ignoreChanges` would. */
  ignored?(resource: ResourceManifest): readonly string[];
  /** The declared fields, completed with what depends on other resources. */
  complete?(draft: Draft, declared: Declared): Fields;
}

interface Reviewing {
  /** Deleting one loses data. */
  readonly holdsData?: true;
  /** The parts of its address that the server can change in place. */
  readonly movable: readonly ("name" | "pool" | "member")[];
  /** The effect of an edit while something running uses the resource. */
  rate(edit: Edit): Rating;
  /** Adds to a draft what the common rules cannot know. All that the draft refers to has been reviewed. */
  review?(draft: Draft): void;
  /** Checks a draft against the finished plan, when any of that writes something. */
  verify?(draft: Draft): void;
  /** The changes that put something else at its address, after which its marker no longer describes what is there. */
  displacedBy?(draft: Draft): readonly Draft[];
  attribute(token: AttributeToken, live: Live, ask: Ask): Attribute;
  /** Whether the planned change may give an attribute another value. */
  unsettles(token: AttributeToken, draft: Draft): boolean;
}

interface Applying {
  read(client: Client, address: Address): Promise<{ value: Body; etag: string | undefined } | undefined>;
  write(client: Client, address: Address, body: Body, etag: string | undefined): Promise<void>;
  /** Fails if the change, on the server as it is now, would be worse than the plan said. Runs just before a write. */
  recheck(job: Job, live: Live): Promise<void>;
  /** The request that makes it. */
  post(job: Job, body: Body): Promise<void>;
  /** The request that takes it from `job.address` to its planned address. */
  relocate(job: Job): Promise<void>;
  create(job: Job): Promise<void>;
  update(job: Job): Promise<void>;
  replace(job: Job): Promise<void>;
  remove(job: Job): Promise<void>;
  /** The client command that restores a snapshot, for kinds that have them. */
  restoreCommand?(address: Address, snapshot: string, remotePrefix: string, flavor: ServerInfo["flavor"]): string[];
}

interface Showing {
  /** What a list of stacks says of it, beyond its status. */
  report?(draft: Draft): Report;
  /** Where its effective values come from. Later layers win: config key by key, devices whole. */
  layers?(draft: Draft): Layer[];
}

export interface Report {
  readonly addresses?: readonly string[];
  readonly pendingRestart?: readonly string[];
}

export interface Layer {
  readonly source: string;
  readonly fields: Fields;
}

export type Attribute =
  | { readonly value: Json }
  /** `mayCome`: it is worth waiting for. */
  | { readonly missing: string; readonly mayCome?: boolean };

export interface Found {
  readonly address: Address;
  readonly body: Body;
}

export interface Listing {
  readonly client: Client;
  /** The resources of another kind. Each kind is listed once. */
  of(kind: string): Promise<readonly Found[]>;
}
