import { CATALOG } from "@lxdcdk/core/catalog";
import { type Kind, Registry } from "../provider/kind.js";
import { restKind } from "../provider/rest.js";
import { guestCheck } from "./guest/check.js";
import { guestCommand } from "./guest/command.js";
import { guestDirectory } from "./guest/directory.js";
import { guestFile, volumeFile } from "./guest/file.js";
import { guestResource } from "./guest/resource.js";
import { image } from "./image/index.js";
import { instance } from "./instance/index.js";
import { acl, addressSet } from "./networking/acl.js";
import { forward, loadBalancer } from "./networking/listeners.js";
import { network } from "./networking/network.js";
import { integration, peer } from "./networking/peer.js";
import { profile } from "./profile/index.js";
import { project } from "./project/index.js";
import { withQuotaRule } from "./project/quotas.js";
import { withReleaseRules } from "./releases.js";
import { authGroup, authIdentity, certificate, identityProviderGroup } from "./server/access.js";
import { apiResource } from "./server/api-resource.js";
import { clusterGroup } from "./server/cluster-group.js";
import { serverConfig } from "./server/server-config.js";
import { bucket, bucketKey } from "./storage/bucket.js";
import { storagePool } from "./storage/pool.js";
import { instanceSnapshot, volumeSnapshot } from "./storage/snapshot.js";
import { volume } from "./storage/volume.js";
import { withValidation } from "./validation/index.js";

const PARTICULAR = new Map(
  [
    ...[project, storagePool, volume, bucket, bucketKey, image, instanceSnapshot, volumeSnapshot, profile, instance],
    ...[network, addressSet, acl, integration, forward, loadBalancer, peer],
    ...[serverConfig, certificate, clusterGroup, authGroup, authIdentity, identityProviderGroup, apiResource],
    ...[guestDirectory, guestFile, volumeFile, guestCommand, guestResource, guestCheck],
  ].map((kind: Kind) => [kind.name, kind]),
);

/** Every kind of the catalog. One that is not listed above is an ordinary resource of the REST API. */
export const KINDS = new Registry(
  Object.values(CATALOG).map((facts) =>
    withValidation(withReleaseRules(withQuotaRule(PARTICULAR.get(facts.name) ?? restKind(facts)))),
  ),
);
