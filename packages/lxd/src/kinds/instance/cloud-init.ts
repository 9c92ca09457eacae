import type { ResourceManifest } from "@lxdcdk/core/manifest";
import { configField, configKeyOf } from "../../model/fields.js";
import { type Draft, titleOf, titlesOf } from "../draft.js";
import { isCloudInitKey } from "./effects.js";
import { profilesOf } from "./expanded.js";
import { CLOUD_INIT_KEYS } from "./impacts.js";

export function ignoredCloudInit({ options }: ResourceManifest): readonly string[] {
  return options?.onCloudInitChange === "ignore" ? CLOUD_INIT_KEYS : [];
}

export interface CloudInitDemand {
  readonly step: "restart" | "rebuild";
  readonly reason: string;
}

/** The most that `onChange` asks of an instance, given the keys that change for it and who changes them. */
export function cloudInitDemand(changed: readonly { part: string; source: Draft }[]): CloudInitDemand | undefined {
  for (const step of ["rebuild", "restart"] as const) {
    const cause = changed.find(
      ({ part, source }) => isCloudInitKey(part) && source.declared?.resource.options?.onCloudInitChange === step,
    );
    if (cause)
      return { step, reason: `${cause.part} of ${titleOf(cause.source)} changes, and its onChange is "${step}".` };
  }
  return undefined;
}

export function changedCloudInit(source: Draft): { part: string; source: Draft }[] {
  return source.edits.flatMap(({ id }) => {
    const part = configKeyOf(id);
    return part !== undefined && isCloudInitKey(part) ? [{ part, source }] : [];
  });
}

// Whatever the order of the layers, the newer key wins over the older.
const SECTIONS = ["user-data", "vendor-data", "network-config"].map((name) => {
  return { name, ids: [`user.${name}`, `cloud-init.${name}`].map(configField) };
});

/** The server does not merge cloud-init data: the last layer's value is the only one that the guest sees. */
export function noticeHiddenCloudInit(instance: Draft): void {
  const layers = [...profilesOf(instance, instance.after), instance];
  for (const { name, ids } of SECTIONS) {
    const givers = ids.flatMap((id) => layers.filter((layer) => layer.after?.has(id)));
    if (givers.length < 2) continue;
    const winner = givers.at(-1);
    const hidden = [...new Set(givers)].filter((giver) => giver !== winner);
    if (!winner || hidden.length === 0) continue;
    instance.scene.notice(instance, {
      field: `cloud-init.${name}`,
      message: `The ${name} of ${titleOf(winner)} hides that of ${titlesOf(hidden)}.`,
      mend: "Put the CloudInit parts on one of them, where they compose.",
    });
  }
}
