import { posix } from "node:path";
import { dependencyOrder } from "../manifest/index.js";
import type { Declared, Reporter } from "./protocol.js";

/** Each file, directory and command has a marker in its instance's config, and Incus refuses requests over 1 MiB. */
export const MOST_PER_INSTANCE = 1000;

/** What each resource waits for, with the reason. */
type Needs = ReadonlyMap<Declared, Map<Declared, string>>;

/**
 * Makes the work in each instance read like a script: a command waits for all that is declared before it, and all that
 * follows waits for the command. The app's own dependencies take priority. Adds to `needs` and to `dependencies`.
 */
export function orderGuestWork(needs: Needs, dependencies: Map<Declared, Set<string>>, reporter: Reporter): void {
  const wait = (resource: Declared, target: Declared | undefined, reason: string): void => {
    if (!target) return;
    needs.get(resource)?.set(target, reason);
    dependencies.set(resource, (dependencies.get(resource) ?? new Set<string>()).add(target.manifest.path));
  };

  for (const contents of byInstance(needs.keys())) {
    checkCount(contents, reporter);
    // The engine runs a health check after the other work, wherever it is declared.
    const work = contents.filter(({ manifest }) => manifest.kind !== "guest-check");
    const places = placesOf(work, reporter);
    for (const resource of places.values()) wait(resource, parentDirectory(resource, places, reporter), "path");
    if (!work.some(isCommand)) continue;

    const { order, cycles } = dependencyOrder(work, (resource) => needs.get(resource)?.keys() ?? []);
    if (cycles.length > 0) continue;
    const members = new Set(work);
    let command: Declared | undefined;
    const sinceCommand: Declared[] = [];
    for (const resource of order.filter((it) => members.has(it))) {
      wait(resource, command, ORDER);
      if (isCommand(resource)) {
        for (const earlier of sinceCommand.splice(0)) wait(resource, earlier, ORDER);
        command = resource;
      } else sinceCommand.push(resource);
    }
  }
}

const ORDER = "the order of declaration";

function isCommand({ manifest }: Declared): boolean {
  return manifest.kind === "guest-command" || manifest.kind === "guest-resource";
}

function byInstance(resources: Iterable<Declared>): Iterable<Declared[]> {
  const groups = new Map<string, Declared[]>();
  for (const resource of resources) {
    const { kind, project, parent } = resource.manifest;
    if (!kind.startsWith("guest-")) continue;
    const key = JSON.stringify([resource.stack.name, project, parent]);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)?.push(resource);
  }
  return groups.values();
}

function checkCount(work: readonly Declared[], reporter: Reporter): void {
  const excess = work[MOST_PER_INSTANCE];
  if (!excess) return;
  reporter.error(excess.construct, {
    message: `An instance can have at most ${MOST_PER_INSTANCE} files, directories, commands and checks.`,
    mend: "Send a large tree as one archive, and unpack it with a GuestCommand.",
  });
}

/** The files and directories by their paths in the guest. */
function placesOf(work: readonly Declared[], reporter: Reporter): Map<string, Declared> {
  const places = new Map<string, Declared>();
  for (const resource of work.filter((it) => !isCommand(it))) {
    const { kind, name } = resource.manifest;
    const other = places.get(name)?.manifest;
    // Two of one kind are reported like any other resources that share a name.
    if (other && other.kind !== kind) {
      const message = `${name} cannot be both a file and a directory, and ${other.path} declares it too.`;
      reporter.error(resource.construct, { field: "path", message });
    }
    places.set(name, resource);
  }
  return places;
}

/** The nearest declared directory around a file or a directory. */
function parentDirectory(
  resource: Declared,
  places: ReadonlyMap<string, Declared>,
  reporter: Reporter,
): Declared | undefined {
  for (let path = posix.dirname(resource.manifest.name); path.length > 1; path = posix.dirname(path)) {
    const found = places.get(path);
    if (found?.manifest.kind === "guest-file") {
      const message = `This lies below ${path}, which ${found.manifest.path} declares as a file.`;
      reporter.error(resource.construct, { field: "path", message });
    }
    if (found) return found;
  }
  return undefined;
}
