import { TUNNELS } from "@lxdcdk/core/catalog";
import { textAt } from "../../model/fields.js";
import { catalogProps, type Form } from "../form.js";
import type { Keys } from "../keys.js";
import type { Props } from "../syntax.js";

function isDeclarableTunnel(config: Keys, prefix: string): boolean {
  const [protocol, local, remote] = ["protocol", "local", "remote"].map((key) => config.get(prefix + key));
  // A cluster may keep the local end for each member.
  return protocol === "vxlan" || (protocol === "gre" && Boolean(local && remote));
}

export const NETWORKING_FORMS: Record<string, Form> = {
  network: {
    skips: ({ live }) => live?.body.managed === false,
    props: (reader) =>
      catalogProps(reader, {
        tunnels: () => reader.config.group(TUNNELS, (prefix) => isDeclarableTunnel(reader.config, prefix)),
      }),
  },
  "network-load-balancer": {
    props(reader) {
      const props = catalogProps(reader);
      // A port without `targetBackend` would mean every backend.
      const ports = (props.ports as Props[] | undefined)?.map((port) => ({
        ...port,
        targetBackend: port.targetBackend ?? [],
      }));
      return { ...props, ports };
    },
  },
  "network-peer": {
    omits: (label, value, { address }) => label === "type" || (label === "target_project" && value === address.project),
    obstacle: ({ before }) =>
      before?.has("target_network") || before?.has("target_integration") ? undefined : "its other side is gone",
    props(reader) {
      const name = reader.field("target_network");
      const project = textAt(reader.resource.before, "target_project") ?? reader.resource.address.project;
      return catalogProps(reader, { targetNetwork: () => name && reader.ref("network", name, { project }) });
    },
  },
};
