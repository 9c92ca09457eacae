import { type Json, LxdcdkError } from "@lxdcdk/core/manifest";
import { DEFAULT_PROJECT } from "../model/address.js";
import { deviceOf, type FieldId, isServerKey, labelOf, pathOf } from "../model/fields.js";
import type { Layer } from "../provider/kind.js";
import { constructPathOf, type Graph, isKept, keepsSecretAt, type Resource, titleOf } from "../provider/resource.js";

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

export function explain(graph: Graph, name: string, options: ExplainOptions): Explanation {
  const resource = findOne(graph.resources, name, options);
  const layers = resource.kind.inspect?.layers?.(resource) ?? [];
  const ids = [...new Set(layers.flatMap(({ fields }) => [...fields.keys()]))].filter(
    (id) => pathOf(id).length > 1 && !isServerKey(id) && isAskedFor(id, options.key),
  );
  if (ids.length === 0 && options.key !== undefined) {
    throw new LxdcdkError(`The ${titleOf(resource)} has no key or device "${options.key}".`);
  }
  const { kind, project = DEFAULT_PROJECT, pool = null } = resource.address;
  return {
    kind,
    name: resource.address.name,
    project,
    pool,
    entries: ids.sort().map((id) => entryOf(resource, layers, id)),
  };
}

function findOne(resources: readonly Resource[], name: string, { project, pool }: ExplainOptions): Resource {
  const [found, ...others] = resources.filter(
    (resource) =>
      resource.kind.inspect?.layers !== undefined &&
      [resource.address.name, !isKept(resource) && constructPathOf(resource)].includes(name) &&
      (project === undefined || resource.address.project === project) &&
      (pool === undefined || resource.address.pool === pool),
  );
  if (!found) throw new LxdcdkError(`There is no instance or volume "${name}".`);
  // With no pool named, an instance is meant before a volume of the same name.
  const instances = [found, ...others].filter(({ address }) => address.pool === undefined);
  const candidates = instances.length > 0 ? instances : [found, ...others];
  if (candidates.length === 1) return candidates[0] as Resource;
  const places = candidates.map(
    ({ address }) => `--project ${address.project}${address.pool ? ` --pool ${address.pool}` : ""}`,
  );
  throw new LxdcdkError({ message: `Several are called "${name}".`, mend: `Choose with ${places.join(", or ")}.` });
}

function isAskedFor(id: FieldId, key: string | undefined): boolean {
  const device = deviceOf(id);
  return key === undefined || [labelOf(id), device, device && `devices.${device}`].includes(key);
}

function entryOf(resource: Resource, layers: readonly Layer[], id: FieldId): ExplainedField {
  const device = deviceOf(id);
  const sets = ({ fields }: Layer): boolean =>
    device === undefined ? fields.has(id) : [...fields.keys()].some((other) => deviceOf(other) === device);
  const secret =
    keepsSecretAt(resource, id) || layers.some(({ fields }) => resource.graph.secrets.areIn(fields.get(id)));
  const [winner, ...hidden] = layers.filter(sets).reverse() as [Layer, ...Layer[]];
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
