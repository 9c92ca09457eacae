import { groupBy, oncePer } from "../../model/collections.js";
import { rootDiskOf } from "../../model/devices.js";
import { byteCount, configField, configKeyOf, labelOf, textAt } from "../../model/fields.js";
import type { Kind } from "../../provider/kind.js";
import { awaitDeletes, type Proposals } from "../../provider/proposal.js";
import { type Graph, isNew, isRunning, type Resource } from "../../provider/resource.js";
import { expandOver, isVirtualMachine } from "../instance/state.js";

// Deletes come last, unless a project has no room for the old and the new together.

const COUNTED = ["instance", "volume", "network", "image"];

/** Has a kind that counts against a project's limits wait for the deletes that make room for it. */
export function withQuotaRule(kind: Kind): Kind {
  if (![...COUNTED, "profile"].includes(kind.name)) return kind;
  return { ...kind, review: { ...kind.review, final: [...(kind.review?.final ?? []), awaitRoom] } };
}

function* awaitRoom(resource: Resource): Proposals {
  const { graph, desired, address, edits } = resource;
  const deletes = deletesForRoom(graph).get(address.project);
  if (!desired || !deletes) return;
  const mayGrow = isNew(resource) || edits.some(({ id }) => /^limits\.|(^|\.)size$|^profiles$/.test(labelOf(id)));
  if (mayGrow) yield* awaitDeletes(deletes);
}

const deletesForRoom = oncePer((graph: Graph) => {
  const counted = COUNTED.flatMap((kind) => graph.all(kind));
  const found = new Map<string | undefined, Set<Resource>>();
  if (!counted.some(({ action }) => action === "delete")) return found;
  for (const [name, contents] of groupBy(counted, ({ address }) => address.project)) {
    const project = graph.find({ kind: "project", name: name ?? "" });
    // What is not running goes first, since nobody misses it.
    const deleted = contents.filter(({ action }) => action === "delete").sort((a, b) => +isRunning(a) - +isRunning(b));
    const first = new Set<Resource>();
    for (const [key, limit] of project ? limitsOf(project) : []) {
      const peakOf = (each: Resource): number =>
        first.has(each) ? 0 : Math.max(usageOf(each, key, "before"), usageOf(each, key, "after"));
      let excess = contents.reduce((sum, each) => sum + peakOf(each), -limit);
      for (const each of deleted) {
        if (excess <= 0 || peakOf(each) === 0) continue;
        excess -= peakOf(each);
        first.add(each);
      }
    }
    if (first.size > 0) found.set(name, first);
  }
  return found;
});

/** The limits that hold throughout the deploy. One that is tightened has its looser value until the end. */
function limitsOf({ before, after }: Resource): [key: string, limit: number][] {
  return [...(after?.keys() ?? [])].flatMap((id): [string, number][] => {
    const [key = "", limit] = [configKeyOf(id), Math.max(byteCount(before?.get(id)), byteCount(after?.get(id)))];
    return key.startsWith("limits.") && !Number.isNaN(limit) ? [[key, limit]] : [];
  });
}

function usageOf(resource: Resource, key: string, when: "before" | "after"): number {
  const { kind, address, live } = resource;
  const fields = resource[when];
  if (!fields) return 0;
  const onDisk = (pool: string | undefined, size: number): number =>
    key === "limits.disk" || key === `limits.disk.pool.${pool}` ? size || 0 : 0;
  if (kind.name === "network") return Number(key === "limits.networks");
  if (kind.name === "volume") return onDisk(address.pool, byteCount(fields.get(configField("size"))));
  if (kind.name === "image") return onDisk(undefined, Number(live?.body.size));

  const settings = expandOver(resource, fields, when);
  const type = isVirtualMachine(resource) ? "limits.virtual-machines" : "limits.containers";
  if (key === "limits.instances" || key === type) return 1;
  const root = rootDiskOf(settings)?.device;
  return onDisk(textAt(root, "pool"), byteCount(root?.get("size"))) || byteCount(settings.config.get(key)) || 0;
}
