import { DEFAULT_FEATURES, factsOf } from "../catalog/index.js";
import type { Declared, Link, Reporter } from "./protocol.js";
import { sourceOf } from "./source.js";

export type Name = Omit<Link, "field" | "construct">;

/** Finds declared resources by the names that others know them by. */
export class NameIndex {
  private readonly byAddress = new Map<string, Declared[]>();
  /** Every declared name. Most names that are looked up are not declared, and this set answers those quickly. */
  private readonly names = new Set<string>();

  /** Reports an error for each resource that has the same address on the server as another. */
  constructor(resources: Iterable<Declared>, reporter: Reporter) {
    // Projects come first, since their features decide where the others end up.
    const isProject = ({ manifest }: Declared): number => Number(manifest.kind === "project");
    for (const resource of [...resources].sort((a, b) => isProject(b) - isProject(a))) {
      const { kind, name, target } = resource.manifest;
      const [home = ""] = resource.scope === "server" ? [] : this.storingProjects(resource, kind, projectOf(resource));
      const key = address(resource, resource.manifest, home);
      this.names.add(name);
      const others = this.byAddress.get(key);
      const duplicate = others?.find((other) => resource.scope !== "member" || other.manifest.target === target);
      if (duplicate) {
        const source = sourceOf(duplicate.construct);
        reporter.error(resource.construct, {
          field: "name",
          message: `The ${kind} "${name}" is also declared by ${duplicate.manifest.path}${source ? ` (${source})` : ""}.`,
          mend: "Give one of them another name.",
        });
      } else if (others) others.push(resource);
      else this.byAddress.set(key, [resource]);
    }
  }

  /** The declared resources that `user` refers to by this name: several, if each cluster member has its own. */
  find(user: Declared, name: Name): readonly Declared[] {
    if (!this.names.has(name.name)) return [];
    for (const project of ["", ...this.storingProjects(user, name.kind, name.project ?? projectOf(user))]) {
      const found = this.byAddress.get(address(user, name, project));
      if (found) return found;
    }
    return [];
  }

  /** Whether the server could find `target` by its name from the given project. */
  canSee(project: string, target: Declared): boolean {
    if (target.scope === "server" || project === projectOf(target)) return true;
    const { kind } = target.manifest;
    const visible = this.storingProjects(target, kind, project);
    return this.storingProjects(target, kind, projectOf(target)).some((home) => visible.includes(home));
  }

  /** The projects in which the server may store a resource of this kind that is created in `project`. */
  private storingProjects(user: Declared, kind: string, project: string): string[] {
    const feature = factsOf(kind)?.feature;
    if (!feature || project === "default") return [project];
    const [declared] = this.byAddress.get(address(user, { kind: "project", name: project }, "")) ?? [];
    const value = declared?.manifest.spec.config?.[feature] ?? String(DEFAULT_FEATURES.includes(feature));
    if (!declared || typeof value !== "string") return [project, "default"];
    return [isTrue(value) ? project : "default"];
  }
}

export function projectOf({ manifest, stack }: Declared): string {
  return manifest.project ?? stack.project ?? "default";
}

/** Whether the server reads a value as true. */
export function isTrue(value: unknown): boolean {
  return typeof value === "string" && /^(true|1|yes|on)$/i.test(value);
}

function address({ stack }: Declared, { kind, pool = "", parent = "", name }: Name, project: string): string {
  return `${stack.remote ?? ""}\0${project}\0${kind}\0${pool}\0${parent}\0${name}`;
}
