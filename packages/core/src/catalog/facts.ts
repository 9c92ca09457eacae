import type { KeyLists } from "./known-keys.js";
import type { NameRule } from "./names.js";
import type { Properties } from "./properties.js";

/** What is true of a kind of resource on every server. Constructs, the planner and the importer all read it. */
export interface KindFacts<Field extends string = string> {
  /** The kind in the manifest. */
  readonly name: string;
  /** What messages call it. */
  readonly noun: string;
  /** The name of its class, as `lxdcdk` exports it. */
  readonly construct: string;
  readonly scope: "server" | "project";
  /** The project key without which the kind is kept in the default project. */
  readonly feature?: string;
  /** The key that took the place of `feature` on servers that lack the extension `until`. */
  readonly formerFeature?: { readonly key: string; readonly until: string };
  /** Its names are unique on the server, so a reference finds it in any project. */
  readonly namedServerWide?: true;
  /** It lives in a storage pool. Unless it has a parent, its construct takes `pool`. */
  readonly inPool?: true;
  /** Each cluster member can have its own resource of one name, so its construct takes `target`. */
  readonly perMember?: true;
  /** The kind that it lives in. */
  readonly parentKind?: string;
  /** The construct's property that takes the parent. */
  readonly parentProperty?: string;
  /** The path of its list in the REST API, below its parent or pool. Absent: the server has no list of them. */
  readonly collection?: string;
  /** The field of the body that names it. @default "name" */
  readonly nameField?: string;
  /** The required property that its construct takes in place of `name`. */
  readonly nameProperty?: string;
  /** The names that the servers accept. @default one segment of a URL */
  readonly names?: NameRule;
  /** The config keys that lxdcdk knows, and checks the values of. */
  readonly keys?: readonly KeyLists[];
  /** The family of its config keys in the servers' metadata. Absent: it has no config, or only `user.*` keys. */
  readonly keyFamily?: string;
  /** The construct's typed properties, each with the key or field that it sets. */
  readonly properties?: Properties;
  /** Its top-level fields, besides description, config and devices. */
  readonly fields?: readonly Field[];
  /** Its fields are whichever the code or the server gives it. */
  readonly hasOpenFields?: true;
  /** Further fields of its API, which only an override sets, and which the server reports. */
  readonly otherFields?: readonly string[];
  /** The fields of its API that are part of a request, and are not stored. */
  readonly requestFields?: readonly string[];
  /** The API extensions of which a server needs one. */
  readonly extensions?: readonly string[];
  /** The API extension with which one request lists it in every project. */
  readonly allProjectsExtension?: string;
  /** The parts of its address that the server can change in place. */
  readonly movable?: readonly ("name" | "pool" | "project")[];
  /** Deleting one loses data. */
  readonly holdsData?: true;
  /** The server adds no keys at creation, so there is no baseline to record. */
  readonly storesAsGiven?: true;
  /** Where its marker is kept if it has no config: on its parent, or on the ledger profile. */
  readonly markerHost?: "parent" | "ledger";
}

/** The features that a new project has unless it is told otherwise. */
export const DEFAULT_FEATURES: readonly string[] = [
  "features.images",
  "features.profiles",
  "features.storage.volumes",
  "features.storage.buckets",
];
