import type { Shape } from "../client/index.js";

// By hand, since a schema would copy each of ten thousand resources to check it.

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

/** A list of resources that are known by this field. */
export function bodiesBy(nameField: string): Shape {
  return listOf((item) => isBody(item) && isText(item[nameField]));
}
