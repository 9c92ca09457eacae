import type { Kind } from "../kind.js";
import { acl } from "./acl.js";
import { addressSet } from "./address-set.js";
import { forward } from "./forward.js";
import { integration } from "./integration.js";
import { loadBalancer } from "./load-balancer.js";
import { peer } from "./peer.js";
import { zone, zoneRecord } from "./zone.js";

export const NETWORKING_KINDS: readonly Kind[] = [
  addressSet,
  acl,
  integration,
  forward,
  loadBalancer,
  peer,
  zone,
  zoneRecord,
];
