import { isDeepStrictEqual } from "node:util";
import type { Json, Value } from "@lxdcdk/core/manifest";
import { parseDocument } from "yaml";
import { configKeyOf } from "../../model/fields.js";
import { isCloudInitKey } from "./effects.js";

/** Any new text makes cloud-init run again, so text that means the same is left as it is. */
export function isSameCloudConfig(id: string, wanted: Json, actual: Value): boolean {
  const key = configKeyOf(id);
  if (key === undefined || !isCloudInitKey(key)) return false;
  const [one, other] = [wanted, actual].map((text) => dataIn(key, text));
  return one !== undefined && isDeepStrictEqual(one, other);
}

function dataIn(key: string, text: Value): unknown {
  if (typeof text !== "string" || !(key.endsWith("network-config") || /^#cloud-config\s/.test(text))) return undefined;
  const document = parseDocument(text, { version: "1.1", logLevel: "silent" });
  try {
    return document.errors.length === 0 ? document.toJS() : undefined;
  } catch {
    return undefined;
  }
}
