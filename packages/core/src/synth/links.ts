import type { IConstruct } from "constructs";
import { allHooksOf, dependencyOrder, inputsOf, referencesIn, type Value } from "../manifest/index.js";
import type { Collector } from "./collector.js";
import { orderGuestWork } from "./guest-order.js";
import { type Name, type NameIndex, projectOf } from "./name-index.js";
import type { Declared, Link } from "./protocol.js";

/** Reports references that cannot work, and loops of resources that wait for each other. Orders the work in guests. */
export function checkLinks(collector: Collector, nameIndex: NameIndex, dependencies: Map<Declared, Set<string>>): void {
  const resources = [...collector.resources.values()];
  const byPath = new Map(resources.map((resource) => [resource.manifest.path, resource]));

  const pathsReadBy = (construct: IConstruct, value: Value | undefined): string[] =>
    inputsOf(value).flatMap((input) => {
      if (input.$token !== "attribute") return [];
      if (!(input.of ? collector.stacks : byPath).has(input.path)) {
        collector.error(construct, { message: `This uses a value of ${input.path}, which is not in this app.` });
      }
      return input.of ? [] : [input.path];
    });

  /** What a resource waits for, each with the reason. */
  const needsOf = (resource: Declared): Map<Declared, string> => {
    const { spec, options, triggers = [] } = resource.manifest;
    const needs = new Map<Declared, string>();
    const addPaths = (paths: Iterable<string>, reason: string): void => {
      for (const path of paths) {
        const target = byPath.get(path);
        if (target) needs.set(target, reason);
      }
    };
    const addNamed = (name: Name, reason: string): void => {
      // A macvlan or physical network may be named after the host interface that is its parent.
      for (const target of nameIndex.find(resource, name)) if (target !== resource) needs.set(target, reason);
    };
    for (const reference of referencesIn(spec)) addNamed(reference, reference.field.join("."));
    if (resource.scope !== "server") addNamed({ kind: "project", name: projectOf(resource) }, "project");
    for (const link of resource.links) {
      const problem = link.construct && whyUnreachable(resource, link, link.construct);
      if (problem) collector.error(resource.construct, { field: link.field, ...problem });
      addNamed(link, link.field);
    }
    addPaths(dependencies.get(resource) ?? [], "addDependency");
    addPaths(triggers, "triggers");
    addPaths(pathsReadBy(resource.construct, [spec, (options ?? null) as Value]), "a deploy-time value");
    return needs;
  };

  const whyUnreachable = (user: Declared, link: Link, construct: IConstruct) => {
    const { path } = construct.node;
    const target = collector.resources.get(construct);
    if (!target) return { message: `${path} is not in this app.`, mend: "Refer to it by its name." };
    if (target.stack.remote !== user.stack.remote) {
      return {
        message: `${path} is on ${describeRemote(target)}, but this is on ${describeRemote(user)}.`,
        mend: "Declare one on each remote.",
      };
    }
    const project = link.project ?? projectOf(user);
    if (nameIndex.canSee(project, target)) return undefined;
    return {
      message: `${path} is in project "${projectOf(target)}", and cannot be used from project "${project}".`,
      mend: "Put both in one project.",
    };
  };

  const needs = new Map(resources.map((resource) => [resource, needsOf(resource)]));
  orderGuestWork(needs, dependencies, collector);
  for (const { outputs, rollouts } of collector.stacks.values()) {
    for (const [construct, rollout] of rollouts)
      for (const { spec } of allHooksOf([rollout])) pathsReadBy(construct, spec);
    for (const { construct, output } of outputs.values()) pathsReadBy(construct, output.value);
  }

  // Loops that share a resource are usually one mistake.
  const reported = new Set<Declared>();
  for (const cycle of findCycles(needs)) {
    const [first, ...rest] = cycle;
    if (!first || cycle.some((resource) => reported.has(resource))) continue;
    for (const resource of cycle) reported.add(resource);
    const steps = rest.map((next, index) => {
      return `${next.manifest.path} (through ${needs.get(cycle[index] ?? first)?.get(next)})`;
    });
    collector.error(first.construct, {
      message: `There is a dependency cycle: ${first.manifest.path} needs ${steps.join(", which needs ")}.`,
      mend: "Remove one of these links. A static address can be read without waiting for its owner.",
    });
  }
}

/** Two stacks that need each other have a loop for every pair of their resources, so only the first are followed. */
function findCycles(needs: ReadonlyMap<Declared, ReadonlyMap<Declared, string>>): Declared[][] {
  const open = new Set<Declared>();
  let loopsLeft = 100;
  return dependencyOrder(needs.keys(), function* (resource) {
    open.add(resource);
    for (const target of needs.get(resource)?.keys() ?? []) if (!open.has(target) || loopsLeft-- > 0) yield target;
    open.delete(resource);
  }).cycles;
}

function describeRemote({ stack }: Declared): string {
  return stack.remote === undefined ? "the default remote" : `remote "${stack.remote}"`;
}
