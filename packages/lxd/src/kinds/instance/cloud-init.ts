import { isDeepStrictEqual } from "node:util";
import type { Json, ResourceManifest, Value } from "@lxdcdk/core/manifest";
import { parseDocument } from "yaml";
import { configField, configKeyOf, type FieldId, partsOf } from "../../model/fields.js";
import { notice, type Proposals } from "../../provider/proposal.js";
import { type Resource, titleOf, titlesOf } from "../../provider/resource.js";
import { CLOUD_INIT_KEYS, isCloudInitKey } from "./impacts.js";
import { awaitedBy, profilesOf } from "./state.js";

/** Any new text makes cloud-init run again, so text that means the same is left as it is. */
export function isSameCloudConfig(id: FieldId, wanted: Json, actual: Value): boolean {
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

export function ignoredCloudInit({ options }: ResourceManifest): readonly string[] {
  return options?.onCloudInitChange === "ignore" ? CLOUD_INIT_KEYS : [];
}

/** The strongest `onChange` among the cloud-init keys that change for an instance, or wait for its restart. */
export function cloudInitDemand(instance: Resource): { onChange: "restart" | "rebuild"; reason: string } | undefined {
  const layers = [...profilesOf(instance, instance.after), instance];
  const edited = layers.flatMap((source, index) =>
    source.edits
      .map(({ id }) => ({ part: configKeyOf(id) ?? "", source }))
      .filter(
        ({ part }) => isCloudInitKey(part) && !layers.slice(index + 1).some(({ after }) => partsOf(after).has(part)),
      ),
  );
  const changed = [...awaitedBy(instance).filter(({ part }) => isCloudInitKey(part)), ...edited];
  for (const onChange of ["rebuild", "restart"] as const) {
    const cause = changed.find(({ source }) => source.desired?.manifest.options?.onCloudInitChange === onChange);
    if (cause)
      return {
        onChange,
        reason: `${cause.part} of ${titleOf(cause.source)} changes, and its onChange is "${onChange}".`,
      };
  }
  return undefined;
}

// Whatever the order of the layers, the newer key wins over the older.
const SECTIONS = ["user-data", "vendor-data", "network-config"].map((name) => {
  return { name, ids: [`user.${name}`, `cloud-init.${name}`].map(configField) };
});
const SECTION_IDS = SECTIONS.flatMap(({ ids }) => ids);

/** The server does not merge cloud-init data: the last layer's value is the only one that the guest sees. */
export function* noticeHiddenCloudInit(instance: Resource): Proposals {
  const hasData = ({ after }: Resource): boolean => SECTION_IDS.some((id) => after?.has(id));
  const layers = [...profilesOf(instance, instance.after), instance].filter(hasData);
  if (layers.length < 2) return;
  for (const { name, ids } of SECTIONS) {
    const sources = ids.flatMap((id) => layers.filter((layer) => layer.after?.has(id)));
    const winner = sources.at(-1);
    const hidden = [...new Set(sources)].filter((source) => source !== winner);
    if (!winner || hidden.length === 0) continue;
    yield notice({
      field: `cloud-init.${name}`,
      message: `The ${name} of ${titleOf(winner)} hides that of ${titlesOf(hidden)}.`,
      mend: "Put the CloudInit parts on one of them, where they compose.",
    });
  }
}
