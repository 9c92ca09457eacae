import type { IConstruct } from "constructs";
import type { Collector } from "./collector.js";
import type { Declared } from "./protocol.js";

/** A dependency between two groups expands to every pair of their resources, so the number of pairs is limited. */
const MAX_PAIRS = 1_000_000;

/** Expands each `node.addDependency`, which is between any two constructs, to the resources inside them. */
export function explicitDependencies(
  constructs: readonly IConstruct[],
  collector: Collector,
): Map<Declared, Set<string>> {
  const cache = new Map<IConstruct, Declared[]>();
  const within = (scope: IConstruct): Declared[] => {
    const resources = cache.get(scope) ?? scope.node.findAll().flatMap((it) => collector.resources.get(it) ?? []);
    cache.set(scope, resources);
    return resources;
  };
  const outside = (scope: IConstruct, resources: Declared[]): Declared[] =>
    resources.filter(({ construct }) => !encloses(scope, construct));

  const dependencies = new Map<Declared, Set<string>>();
  let pairs = 0;
  for (const construct of constructs) {
    for (const target of construct.node.dependencies) {
      if (target.node.root !== construct.node.root) {
        collector.error(construct, { message: `This depends on ${target.node.path}, which is in another app.` });
        continue;
      }
      let [dependents, needed] = [within(construct), within(target)];
      // If one construct contains the other, skip pairs in which a resource would wait for itself or its own parts.
      if (encloses(construct, target)) dependents = outside(target, dependents);
      else if (encloses(target, construct)) {
        const resource = collector.resources.get(target);
        needed = resource ? [resource] : outside(construct, needed);
      }
      pairs += dependents.length * needed.length;
      if (pairs > MAX_PAIRS) {
        collector.error(construct, {
          field: "addDependency",
          message: `With this, the app has more than ${MAX_PAIRS} pairs of resources that wait for each other.`,
          mend: `Depend on the few resources in ${target.node.path} that are needed, not on all ${needed.length}.`,
        });
        return new Map();
      }
      for (const dependent of dependents) {
        const paths = dependencies.get(dependent) ?? new Set();
        for (const { manifest } of needed) paths.add(manifest.path);
        dependencies.set(dependent, paths);
      }
    }
  }
  return dependencies;
}

function encloses(outer: IConstruct, inner: IConstruct | undefined): boolean {
  return inner !== undefined && (inner === outer || encloses(outer, inner.node.scope));
}
