import type { StackStatus } from "@lxdcdk/lxd";
import { indent, type Line, paragraphs, table, toned } from "./text.js";
import { qualifiedName } from "./vocabulary.js";

type Resource = StackStatus["resources"][number];

export function renderStackList(stacks: readonly StackStatus[]): Line[] {
  if (stacks.length === 0) return [["No stacks are deployed."]];
  return paragraphs(
    stacks.map(({ name, remote, project, resources }) => [
      [toned("bold", `Stack ${name}`), toned("dim", ` on ${remote}, in project ${project}`)],
      ...indent(table(resources.map((resource) => resourceCells(resource, project)))),
    ]),
  );
}

function resourceCells(resource: Resource, home: string): Line[] {
  const { noun, path, project, status, addresses, pendingRestart, retained, unfinished } = resource;
  const remarks = [
    project !== null && project !== home ? toned("dim", `in project ${project}`) : "",
    pendingRestart.length > 0 ? toned("cyan", `restart pending for ${pendingRestart.join(", ")}`) : "",
    retained ? toned("yellow", "retained") : "",
    resource.kept ? toned("yellow", "kept for a rollback") : "",
    unfinished === null ? "" : toned("alarm", `unfinished: ${unfinished}`),
  ];
  return [
    [noun],
    [toned("bold", qualifiedName(resource))],
    [toned("dim", path)],
    status === null ? [] : [toned(/^(running|created)$/i.test(status) ? "green" : "yellow", status.toLowerCase())],
    [addresses.join(" ")],
    remarks.flatMap((remark) => (remark ? [remark, "  "] : [])),
  ];
}
