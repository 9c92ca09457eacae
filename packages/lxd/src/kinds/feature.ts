import type { ServerInfo } from "../client/index.js";
import type { Kind } from "./kind.js";

/** The project key without which a kind lands in the default project, on this server. */
export function featureOf({ feature, formerFeature }: Kind, { extensions }: ServerInfo): string | undefined {
  return formerFeature && !extensions.has(formerFeature.until) ? formerFeature.key : feature;
}
