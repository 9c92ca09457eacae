import { apiPath, ServerError } from "../../client/index.js";
import type { Address } from "../../model/address.js";
import type { Query } from "../../model/live.js";
import type { Resource } from "../../provider/resource.js";
import { profilesOf } from "./state.js";

interface Metadata {
  readonly templates?: Readonly<Record<string, { readonly when?: readonly string[] | null }>> | null;
}

function hasSeedTemplates({ project, name }: Address): Query<boolean> {
  const path = apiPath(["instances", name, "metadata"], { project });
  return {
    id: path,
    async run(client) {
      // Where the templates cannot be read, the plan assumes the more disruptive kind of image.
      const metadata = await client.find<Metadata>(path).catch((error: unknown) => {
        if (!(error instanceof ServerError)) throw error;
      });
      return Object.entries(metadata?.templates ?? {}).some(
        ([file, { when }]) => file.startsWith("/var/lib/cloud/seed/") && !when?.includes("start"),
      );
    },
  };
}

/**
 * Whether an instance never sees new cloud-init data. Its image has the server write the data to files at creation, and
 * cloud-init reads those in place of the server's socket. With `onChange: "rebuild"` it does get the data.
 */
export function isSeededOnce(instance: Resource): boolean {
  const { graph, live } = instance;
  const layers = [...profilesOf(instance, instance.after), instance];
  if (!live || layers.some(({ desired }) => desired?.manifest.options?.onCloudInitChange === "rebuild")) return false;
  return graph.query(hasSeedTemplates(live.address)) ?? false;
}
