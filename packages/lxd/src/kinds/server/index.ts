import type { Kind } from "../kind.js";
import { authGroup, authIdentity, identityProviderGroup } from "./auth.js";
import { certificate } from "./certificate.js";
import { clusterGroup } from "./cluster-group.js";
import { serverConfig } from "./server-config.js";

export const SERVER_KINDS: readonly Kind[] = [
  serverConfig,
  certificate,
  clusterGroup,
  authGroup,
  authIdentity,
  identityProviderGroup,
];
