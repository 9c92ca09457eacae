import type { IConstruct } from "constructs";
import { Resource } from "../constructs/resource.js";
import { LxdcdkError } from "../manifest/index.js";
import { captureTrace, sourceLine } from "../synth/source.js";

/** The nearest resource of the given kinds: the scope itself, or one around it. */
export function hostOf(scope: IConstruct, id: string, kinds: readonly string[] = ["instance"]): Resource {
  for (let host: IConstruct | undefined = scope; host?.node; host = host.node.scope) {
    if (Resource.is(host) && kinds.includes(host.kind)) return host;
  }
  throw new LxdcdkError({
    path: scope?.node ? `${scope.node.path}/${id}` : undefined,
    source: sourceLine(captureTrace(hostOf)),
    message: `This must be inside an ${kinds.join(" or a ")}.`,
    mend: "Pass that as its scope.",
  });
}
