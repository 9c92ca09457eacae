import { DEFAULT_PROJECT } from "../model/address.js";
import { inverted, oncePer } from "../model/collections.js";
import type { Graph, Resource } from "./resource.js";

/** A URL as `used_by` has it, in a form in which equal ones are the same text. */
function normalized(url: string): string {
  const { pathname, searchParams } = new URL(url, "lxd://server");
  return `${searchParams.get("project") ?? DEFAULT_PROJECT} ${pathname}`;
}

const byUrl = oncePer((graph: Graph) =>
  inverted(
    graph.resources.map((resource) => {
      const { kind, live, address } = resource;
      return [
        resource,
        new Set([live?.address ?? address, address].flatMap((each) => kind.api?.url(each) ?? []).map(normalized)),
      ];
    }),
  ),
);

export function resourcesAt(graph: Graph, url: string): readonly Resource[] {
  return byUrl(graph).get(normalized(url)) ?? [];
}

/** The same thing on the server as other kinds list it: an API resource may be of a collection that has a class. */
export function asOtherKinds({ graph, kind, address }: Resource): Resource[] {
  if (!kind.api || graph.all("api-resource").length === 0) return [];
  return resourcesAt(graph, kind.api.url(address)).filter((other) => other.kind !== kind);
}
