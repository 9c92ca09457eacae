import { type Json, LxdcdkError } from "@lxdcdk/core/manifest";
import { isServersOwn } from "../kinds/baseline.js";
import { constructPathOf, type Draft, titleOf } from "../kinds/draft.js";
import type { Layer } from "../kinds/kind.js";
import { keepsSecretAt } from "../kinds/secrecy.js";
import { DEFAULT_PROJECT } from "../model/address.js";
import { deviceOf, labelOf, pathOf } from "../model/fields.js";
import type { World } from "../model/live.js";
import { survey } from "../plan/survey.js";

export interface ExplainOptions {
  /** @default the default remote */
  readonly remote?: string;
  /** @default whichever project has it */
  readonly project?: string;
  /** The pool of a volume. @default whichever pool has it */
  readonly pool?: string;
  /** Only this key, such as `limits.cpu`, or this device. @default all */
  readonly key?: string;
}

/** Where each effective value of an instance or a volume comes from. */
export interface Explanation {
  readonly kind: string;
  readonly name: string;
  readonly project: string;
  readonly pool: string | null;
  readonly entries: readonly ExplainedField[];
}

export interface ExplainedField {
  /** As in `addOverride`. */
  readonly field: readonly string[];
  /** `null` for a secret, and for a key that a device's replacement lacks. */
  readonly value: Json;
  readonly secret?: true;
  readonly source: string;
  /** The values that it hides, the nearest first. */
  readonly overrides: readonly { readonly source: string; readonly value: Json }[];
}

export function explain(world: World, name: string, options: ExplainOptions): Explanation {
  const draft = findOne(survey(world).drafts, name, options);
  const layers = draft.kind.layers?.(draft) ?? [];
  const ids = [...new Set(layers.flatMap(({ fields }) => [...fields.keys()]))].filter(
    (id) => pathOf(id).length > 1 && !isServersOwn(id) && isAskedFor(id, options.key),
  );
  if (ids.length === 0 && options.key !== undefined) {
    throw new LxdcdkError(`The ${titleOf(draft)} has no key or device "${options.key}".`);
  }
  const { kind, project = DEFAULT_PROJECT, pool = null } = draft.address;
  return { kind, name: draft.address.name, project, pool, entries: ids.sort().map((id) => entryOf(draft, layers, id)) };
}

function findOne(drafts: readonly Draft[], name: string, { project, pool }: ExplainOptions): Draft {
  const [found, ...others] = drafts.filter(
    (draft) =>
      draft.kind.layers !== undefined &&
      [draft.address.name, constructPathOf(draft)].includes(name) &&
      (project === undefined || draft.address.project === project) &&
      (pool === undefined || draft.address.pool === pool),
  );
  if (!found) throw new LxdcdkError(`There is no instance or volume "${name}".`);
  // With no pool named, an instance is meant before a volume of the same name.
  const rivals = [found, ...others].filter(({ address }) => address.pool === undefined);
  const candidates = rivals.length > 0 ? rivals : [found, ...others];
  if (candidates.length === 1) return candidates[0] as Draft;
  const places = candidates.map(
    ({ address }) => `--project ${address.project}${address.pool ? ` --pool ${address.pool}` : ""}`,
  );
  throw new LxdcdkError({ message: `Several are called "${name}".`, mend: `Choose with ${places.join(", or ")}.` });
}

function isAskedFor(id: string, key: string | undefined): boolean {
  const device = deviceOf(id);
  return key === undefined || [labelOf(id), device, device && `devices.${device}`].includes(key);
}

function entryOf(draft: Draft, layers: readonly Layer[], id: string): ExplainedField {
  const device = deviceOf(id);
  const speaks = ({ fields }: Layer): boolean =>
    device === undefined ? fields.has(id) : [...fields.keys()].some((other) => deviceOf(other) === device);
  const secret = keepsSecretAt(draft, id) || layers.some(({ fields }) => draft.scene.secrets.areIn(fields.get(id)));
  const [winner, ...hidden] = layers.filter(speaks).reverse() as [Layer, ...Layer[]];
  const valueIn = ({ fields }: Layer): Json => (secret ? null : ((fields.get(id) as Json) ?? null));
  return {
    field: pathOf(id),
    value: valueIn(winner),
    ...(secret && { secret }),
    source: winner.source,
    overrides: hidden
      .filter(({ fields }) => fields.has(id))
      .map((layer) => ({ source: layer.source, value: valueIn(layer) })),
  };
}
