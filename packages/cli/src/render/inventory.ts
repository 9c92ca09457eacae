import type { Json } from "@lxdcdk/core/manifest";
import type { StackStatus } from "@lxdcdk/lxd";
import { groupBy } from "./text.js";

/** An Ansible inventory with a group for each stack. It serves SSH, and the LXD and Incus connection plugins. */
export function ansibleInventory(stacks: readonly StackStatus[]): Json {
  const hosts = stacks.flatMap(({ name: stack, remote, project: home, resources }) =>
    resources
      .filter((resource) => resource.kind === "instance" && !resource.retained)
      .map(({ name, project, addresses }) => ({ stack, remote, project: project ?? home, name, addresses })),
  );
  const namesakes = groupBy(hosts, (host) => host.name);
  const entry = ({ name, project, remote, addresses }: (typeof hosts)[number]) => [
    namesakes.get(name)?.length === 1 ? name : `${name}.${project}.${remote}`,
    {
      ...(addresses[0] === undefined ? {} : { ansible_host: addresses[0] }),
      ansible_lxd_host: name,
      ansible_lxd_project: project,
      ansible_lxd_remote: remote,
      ansible_incus_host: name,
      ansible_incus_project: project,
      ansible_incus_remote: remote,
    },
  ];
  const groups = [...groupBy(hosts, (host) => groupName(host.stack))];
  return Object.fromEntries(
    groups.map(([group, members]) => [group, { hosts: Object.fromEntries(members.map(entry)) }]),
  );
}

/** Ansible wants the name of a group to be an identifier. */
function groupName(stack: string): string {
  return stack.replace(/\W/g, "_").replace(/^(?=\d)/, "_");
}
