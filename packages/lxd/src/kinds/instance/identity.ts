import type { Json } from "@lxdcdk/core/manifest";
import { ServerError } from "../../client/index.js";
import { configField, configKeyOf, type FieldId, type Fields, writesOf } from "../../model/fields.js";
import { unlessEmpty } from "../../model/marker.js";
import type { Job } from "../../provider/job.js";

// What makes an instance the same machine to its guest and its network. The server renews it when a NIC is removed, or
// the instance is renamed or copied.

export const CLOUD_INIT_ID = configField("volatile.cloud-init.instance-id");

export function isHardwareAddress(id: FieldId): boolean {
  return /^volatile\..+\.hwaddr$/.test(configKeyOf(id) ?? "");
}

export function identityIn(fields: Fields): Record<string, Json> {
  const entries = [...fields].filter(([id]) => id === CLOUD_INIT_ID || isHardwareAddress(id));
  return Object.fromEntries(entries) as Record<string, Json>;
}

/** Puts back the identity that the marker has recorded. A restricted project may refuse the cloud-init id. */
export async function restoreIdentity(job: Job, renewsCloudInit = false): Promise<void> {
  const write = (skipsId: boolean): Promise<void> =>
    job.modify(({ marker, address }) => ({
      writes: writesOf(marker?.unfinished?.identity).filter(({ id }) => !(skipsId && id === CLOUD_INIT_ID)),
      marker: marker && {
        ...marker,
        at: address,
        unfinished: unlessEmpty({ ...marker.unfinished, identity: undefined, movingTo: undefined }),
      },
    }));
  await write(renewsCloudInit).catch((error: unknown) => {
    if (!(error instanceof ServerError)) throw error;
    return write(true);
  });
}
