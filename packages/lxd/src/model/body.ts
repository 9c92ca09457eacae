import type { Shape } from "../client/index.js";

export type Config = Readonly<Record<string, string>>;
export type Devices = Readonly<Record<string, Config>>;

/** A resource as the server sends and takes it. Each kind has some of these fields, and may have others. */
export interface Body {
  readonly name?: string;
  readonly project?: string;
  readonly description?: string;
  readonly config?: Config | null;
  readonly devices?: Devices | null;
  readonly type?: string;
  readonly status?: string;
  readonly created_at?: string;
  /** The URLs of its users. */
  readonly used_by?: readonly string[] | null;
  /** The cluster member that it is on. */
  readonly location?: string;
  /** The cluster members on which a pool or network is defined. */
  readonly locations?: readonly string[] | null;
  readonly driver?: string;
  /** False for an interface of the host, which is listed among the networks. */
  readonly managed?: boolean;
  readonly fingerprint?: string;
  readonly ephemeral?: boolean;
  readonly last_used_at?: string;
  /** An instance's config and devices with those of its profiles. */
  readonly expanded_config?: Config | null;
  readonly expanded_devices?: Devices | null;
  readonly [field: string]: unknown;
}

// Replies are checked by hand, since a schema library would copy each of ten thousand resources.

const isText = (value: unknown): boolean => typeof value === "string";

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The servers send `null` for what is empty. */
function listOf(isItem: Shape): Shape {
  return (value) => value === undefined || value === null || (Array.isArray(value) && value.every(isItem));
}

function recordOf(isItem: Shape): Shape {
  return (value) => value === undefined || value === null || (isRecord(value) && Object.values(value).every(isItem));
}

const isTextList = listOf(isText);
const isConfig = recordOf(isText);
const isDevices = recordOf((device) => isRecord(device) && isConfig(device));

/** Whether a reply can be a resource. */
export function isBody(value: unknown): value is Record<string, unknown> {
  if (!isRecord(value) || Object.keys(value).length === 0) return false;
  return isConfig(value.config) && isDevices(value.devices) && isTextList(value.profiles);
}

/** Whether a reply is a list of resources that each have a name in this field. */
export function bodiesBy(nameField: string): Shape {
  return listOf((item) => isBody(item) && isText(item[nameField]));
}
