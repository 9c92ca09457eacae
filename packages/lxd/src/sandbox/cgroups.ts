import { readFileSync } from "node:fs";
import { join, relative } from "node:path";

/** A cgroup hierarchy, and the group in it below which a sandbox makes its own. */
export interface Hierarchy {
  readonly mountPoint: string;
  readonly parent: string;
}

/** The hierarchies that are mounted on this machine. */
export function cgroupHierarchies(): Hierarchy[] {
  const memberships = lines("/proc/self/cgroup").map((line) => {
    const [, controllers = "", ...path] = line.split(":");
    return { controller: controllers.split(",")[0] ?? "", path: path.join(":") };
  });
  const found = new Map<string, Hierarchy>();
  for (const line of lines("/proc/self/mountinfo")) {
    const [mount = "", filesystem = ""] = line.split(" - ");
    const [, , , root = "", mountPoint = ""] = mount.split(" ");
    const [type, , options = ""] = filesystem.split(" ");
    if (!mountPoint.startsWith("/sys/fs/cgroup")) continue;
    // In version 2 a group that holds processes, as ours does, cannot hand controllers down.
    if (type === "cgroup2") found.set(mountPoint, { mountPoint, parent: mountPoint });
    const own = memberships.find(({ controller }) => options.split(",").includes(controller));
    if (type === "cgroup" && own) {
      found.set(mountPoint, { mountPoint, parent: join(mountPoint, relative(root, own.path)) });
    }
  }
  return [...found.values()];
}

function lines(file: string): string[] {
  return readFileSync(file, "utf8").trim().split("\n");
}
