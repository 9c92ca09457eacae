import type { Form } from "../form.js";
import { image } from "./images.js";
import { instance, profile } from "./instances.js";
import * as networking from "./networking.js";
import * as server from "./server.js";
import * as storage from "./storage.js";

/** The form of each kind, in the order of the app: each after what it can refer to. Those of a project stand together. */
export const FORMS: ReadonlyMap<string, Form> = new Map([
  ["project", server.project],
  ["storage-pool", storage.pool],
  ["network-integration", networking.integration],
  ["cluster-group", server.clusterGroup],
  ["network-address-set", networking.addressSet],
  ["network-acl", networking.acl],
  ["network-zone", networking.zone],
  ["network-zone-record", networking.zoneRecord],
  ["network", networking.network],
  ["network-peer", networking.peer],
  ["network-forward", networking.forward],
  ["network-load-balancer", networking.loadBalancer],
  ["volume", storage.volume],
  ["volume-snapshot", storage.volumeSnapshot],
  ["storage-bucket", storage.bucket],
  ["storage-bucket-key", storage.bucketKey],
  ["image", image],
  ["profile", profile],
  ["instance", instance],
  ["instance-snapshot", storage.instanceSnapshot],
  ["server-config", server.serverConfig],
  ["certificate", server.certificate],
  ["auth-group", server.authGroup],
  ["auth-identity", server.authIdentity],
  ["identity-provider-group", server.identityProviderGroup],
]);
