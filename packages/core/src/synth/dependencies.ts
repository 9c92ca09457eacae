import type { IConstruct } from "constructs";
import type { Collector } from "./collector.js";
import type { Declared } from "./protocol.js";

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
  for (const construct of constructs) {
    for (const target of construct.node.dependencies) {
      if (target.node.root !== construct.node.root) {
        collector.error(construct, { message: `This depends on ${target.node.path}, which is in another app.` });
        continue;
      }
      let [dependents, needed] = [within(construct), within(target)];
      // Where one encloses the other, nothing waits for itself, and the parts of a resource not for each other.
      if (encloses(construct, target)) dependents = outside(target, dependents);
      else if (encloses(target, construct)) {
        const resource = collector.resources.get(target);
        needed = resource ? [resource] : outside(construct, needed);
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
