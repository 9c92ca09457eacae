import { inputsOf, type Spec, type Value } from "@lxdcdk/core/manifest";
import type { Draft } from "../kinds/draft.js";
import type { Cast } from "./cast.js";
import { targetsOf } from "./scene.js";

/** What each declared resource depends on, by the values in the manifest. */
export type Needs = ReadonlyMap<Draft, readonly Draft[]>;

export function declaredNeeds(cast: Cast): Needs {
  return new Map([...cast.declared.values()].map((draft) => [draft, needsOf(cast, draft)]));
}

function needsOf(cast: Cast, draft: Draft): Draft[] {
  if (!draft.declared) return [];
  const { spec, options, dependsOn = [], triggers = [] } = draft.declared.resource;
  const scene = cast.sceneOf(draft.scene.world);
  const links = [spec, ...overriddenDevices(options?.deviceOverrides)].flatMap((part) => scene.linksIn(draft, part));
  const sources = inputsOf([spec, (options ?? null) as Value]).flatMap(
    (input) => (input.$token === "attribute" && cast.sourceOf(input)) || [],
  );
  const named = [...dependsOn, ...triggers].flatMap((path) => cast.declared.get(path) ?? []);
  return [...new Set([...targetsOf(links), ...sources, ...named])].filter((need) => need !== draft);
}

/** An override does not say what type of device it is for, so it counts as either of those that refer to something. */
function overriddenDevices(overrides: object | undefined): Spec[] {
  return Object.entries(overrides ?? {}).flatMap(([name, keys]) =>
    ["nic", "disk"].map((type) => ({ devices: { [name]: { ...keys, type } } })),
  );
}

/** What is drafted and applied before a declared resource: what it needs, and what it uses until then. */
export function predecessorsOf(draft: Draft, needs: Needs): Draft[] {
  const used = targetsOf(draft.scene.links(draft, "before")).filter(({ after, declared }) => after || declared);
  return [...(needs.get(draft) ?? []), ...used];
}
