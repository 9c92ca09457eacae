import type { KindFacts, TopLevelField } from "@lxdcdk/core/catalog";
import {
  type AttributeToken,
  type Json,
  LxdcdkError,
  type Reference,
  type ResourceManifest,
  type Spec,
  type Value,
} from "@lxdcdk/core/manifest";
import type { Client, ServerInfo } from "../client/index.js";
import type { Address } from "../model/address.js";
import type { Body } from "../model/body.js";
import type { Command } from "../model/command.js";
import type { FieldId, Fields } from "../model/fields.js";
import type { Live, Query, RunQuery } from "../model/live.js";
import type { Job, Step, Steps } from "./job.js";
import type { Diagnostic, Rule } from "./proposal.js";
import type { Desired, DesiredResource, Resource } from "./resource.js";

/** All that is particular to one kind of resource. `restKind` supplies it for an ordinary resource of the REST API. */
export interface Kind extends Capabilities {
  readonly name: string;
  readonly facts: KindFacts<TopLevelField>;
  readonly schema: Schema;
  noun(fields?: Fields): string;
  // The planner calls one of these four once it has decided the change. The executor runs the steps as they are.
  create(resource: DesiredResource): Steps;
  update(resource: Resource): Steps;
  replace(resource: DesiredResource): Steps;
  delete(resource: Resource): Steps;
}

/** What only some kinds have. */
export interface Capabilities {
  /** Absent: the server has no record of these resources, so they are known by their markers. */
  readonly api?: Api;
  readonly review?: Review;
  readonly rename?: Rename;
  readonly references?: References;
  readonly attributes?: Attributes;
  readonly snapshots?: Snapshots;
  readonly serverMade?: ServerMade;
  readonly power?: Power;
  readonly inspect?: Inspect;
  /** Whether a conditional change turns out to be needed. Only then does it trigger anything. */
  isDue?(job: Job): Promise<boolean>;
}

/** How live fields are compared with desired ones. */
export interface Schema {
  /** Whether a field can be set only at creation. */
  isFixed(id: FieldId): boolean;
  /** Whether the server picks a field's value when none is given. Such a field stays when it leaves the code. */
  serverChooses(id: FieldId, live?: Fields): boolean;
  /** The values that fields have in a new one unless others are given, where that is not "unset". */
  readonly defaults?: Fields;
  /** Whether a live value is the server's way of storing a desired one. */
  storedAs?(id: FieldId, wanted: Json, actual: Value, codeChanged: boolean, live: Fields): boolean;
  /** The values that a new one would inherit, and from what. `fields` is absent where they cannot be read. */
  inherited?(resource: Resource): { readonly source: string; readonly fields?: Fields };
  /** Keys that the resource's options say to leave alone, as `ignoreChanges` would. */
  ignored?(manifest: ResourceManifest): readonly string[];
  /** Corrects a resource that has just been read, where its body or marker would mislead the planner. */
  normalize?(live: Live): Live;
}

/** The requests that read and write the kind. */
export interface Api {
  /** The path of the list that a resource is in. */
  collection(place: Omit<Address, "name">): string[];
  url(address: Address, ...below: string[]): string;
  list(listing: Listing): Promise<Found[]>;
  /** For a kind whose list may leave out what no stack owns: reads the one at a desired address. */
  lookUp?(client: Client, address: Address): Promise<Body | undefined>;
  read(client: Client, address: Address): Promise<{ value: Body; etag: string | undefined } | undefined>;
  write(client: Client, address: Address, body: Body, etag: string | undefined): Promise<void>;
  /** A faster `write`, for a body that adds or changes config keys, and removes or changes nothing else. */
  readonly patch?: Api["write"];
  /** Creates the job's resource. */
  post(job: Job, body: Body): Promise<void>;
}

/** What the kind adds to the planner's comparison. Each rule sees what the rules before it have proposed. */
export interface Review {
  /** Runs before the comparison, to complete the desired fields with what depends on other resources. */
  readonly prepare?: Rule<Resource & { readonly desired: Desired }>;
  /** For a resource in the code. All that it refers to has been reviewed. */
  readonly desired?: readonly Rule<DesiredResource>[];
  /** For a resource that has left the code. */
  readonly removed?: readonly Rule[];
  /** For each resource that has a change, once all changes are known. */
  readonly final?: readonly Rule[];
  /** The changes after which its marker no longer describes what is at its address, such as a new mount over a file. */
  displacedBy?(resource: Resource): readonly Resource[];
  /** For what lives in an instance: whether it stays as it is when that instance's root disk is restored. */
  outlivesRestore?(address: Address, parent: Resource): boolean;
  /** Whether a user may go on referring to it while it is replaced, because its steps see to that. */
  survivesReplace?(resource: Resource, user: Resource): boolean;
  /** The changes after which it runs again, as a health check does. It is asked once all other changes are known. */
  rerunAfter?(resource: Resource): readonly Resource[];
  /** Ids of what only one resource can have at a time. A delete that frees one goes before the change that takes it. */
  claims?(resource: Resource, when: "before" | "after"): readonly string[];
  /** Runs just before the first write. Fails if the change, on the server as it is now, would be worse than planned. */
  recheck?(job: Job, live: Live): Promise<void>;
}

export interface Rename {
  /** The parts of the address that can change in place. */
  readonly parts: readonly ("name" | "pool" | "project")[];
  /** Whether a construct with another name than the deployed one is still the same resource. @default it is */
  keepsIdentity?(manifest: ResourceManifest): boolean;
  /** The request that takes the resource from `job.address` to its planned address. Absent: only its marker moves. */
  readonly request?: Step;
}

export interface References {
  /** What it refers to, beyond the keys that mean the same on every kind. `desired` is absent for a live one. */
  of?(spec: Spec, desired?: Desired): Reference[];
  /** Further names by which references find it. */
  aliases?(fields: Fields): readonly string[];
}

/** The values that other resources and outputs can read from it. */
export interface Attributes {
  read(token: AttributeToken, live: Live, query: RunQuery): Attribute;
  /** Whether the planned change may give the attribute another value. */
  mayChange(token: AttributeToken, resource: Resource): boolean;
  /** Why the resource will not have the attribute after the plan. */
  lacks?(token: AttributeToken, resource: Resource): Diagnostic | undefined;
  /** How long a deploy waits for a value that may still come. */
  waitSeconds?(resource: Resource): number;
  /** Whether the deploy leaves it running, so that it is stopped only while its guest reboots. */
  mayBeRebooting?(resource: Resource): boolean;
  /** The names and addresses by which the values of other resources may point at it. */
  locators?(resource: Resource): readonly string[];
}

/** For a kind that holds data of which the server takes snapshots and exports. */
export interface Snapshots {
  /** The other resources whose data a change to this one, or in it, can alter. */
  mounted?(resource: Resource): readonly Resource[];
  /** Whether it is read-only, and so needs neither a snapshot nor an export. */
  isExempt?(resource: Resource): boolean;
  /** What an export's request needs besides its name. */
  readonly exportRequest: Body;
  /** The arguments of the server's client that restore a snapshot. */
  restoreCommand(address: Address, snapshot: string, remotePrefix: string, flavor: ServerInfo["flavor"]): string[];
}

/** For a kind of which the server makes some itself. */
export interface ServerMade {
  /** Whether it can be neither created nor deleted, like a `default` profile. A stack owns it key by key. */
  isBuiltIn?(address: Address): boolean;
  /** Whether it is deleted along with what it is in, like a cached image. @default whether it is built in */
  isImplicit?(live: Live): boolean;
}

/** For a kind that runs, and can run commands. */
export interface Power {
  isRunning(live: Live): boolean;
  /** Whether it is to be running once the plan is applied. */
  willRun(resource: Resource): boolean;
  /** Takes the place of the comparison and of all other rules in a plan that only restarts. */
  readonly restart: Rule<DesiredResource>;
  /** Returns once the job's resource meets its `waitFor`. */
  readonly awaitHealthy: Step;
  /** Runs a command in the job's resource, and fails unless that succeeds. */
  run(job: Job, command: Command, onFailure: readonly string[] | undefined): Promise<void>;
}

/** What `ls`, `status` and `explain` show. */
export interface Inspect {
  report?(resource: Resource): Report;
  /** Where its effective values come from. Later layers win: config key by key, devices whole. */
  layers?(resource: Resource): Layer[];
  /** Runs a health check once. The result says why it does not pass, if it does not. */
  probe?(resource: Resource): Query<string | undefined> | undefined;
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
  /** `mayCome`: the value may appear later, as an address does. `needsRunning`: it may, once the resource runs. */
  | { readonly missing: string; readonly mayCome?: boolean; readonly needsRunning?: true };

export interface Found {
  readonly address: Address;
  readonly body: Body;
}

export interface Listing {
  readonly client: Client;
  /** The resources of another kind. Each kind is listed once. */
  of(kind: string): Promise<readonly Found[]>;
}

export function isBuiltIn({ serverMade }: Kind, address: Address): boolean {
  return serverMade?.isBuiltIn?.(address) ?? false;
}

export function isImplicit(kind: Kind, live: Live): boolean {
  return kind.serverMade?.isImplicit?.(live) ?? isBuiltIn(kind, live.address);
}

export function isSupported({ facts }: Kind, server: ServerInfo): boolean {
  return facts.extensions?.some((extension) => server.extensions.has(extension)) ?? true;
}

/** The project key without which a kind is kept in the default project, on this server. */
export function featureOf({ facts: { feature, formerFeature } }: Kind, { extensions }: ServerInfo): string | undefined {
  return formerFeature && !extensions.has(formerFeature.until) ? formerFeature.key : feature;
}

export function apiOf({ name, api }: Kind): Api {
  if (!api) throw new Error(`The kind "${name}" has no requests.`);
  return api;
}

/** The kinds that an engine knows. */
export class Registry {
  readonly #byName: ReadonlyMap<string, Kind>;

  /** `all` has each kind after those that it can live in. */
  constructor(readonly all: readonly Kind[]) {
    this.#byName = new Map(all.map((kind) => [kind.name, kind]));
  }

  find(name: string): Kind | undefined {
    return this.#byName.get(name);
  }

  get(name: string): Kind {
    const kind = this.find(name);
    if (kind) return kind;
    throw new LxdcdkError({ message: `This lxdcdk does not know the kind "${name}".`, mend: "Upgrade lxdcdk." });
  }
}
