import { join } from "node:path";
import type { TestServer } from "../support/servers.js";

/** The bridge that OVN networks name in their `network` key. */
export const UPLINK = "uplink";

/** The addresses that the uplink lets forwards and load balancers listen on. */
export const UPLINK_ROUTES = "192.0.2.0/24";

/**
 * Gives a server OVN and an uplink, until its sandbox stops.
 * An OVN network whose address is outside `UPLINK_ROUTES` needs `ipv4.nat`.
 */
export async function enableOvn(server: TestServer): Promise<void> {
  await server.sandbox.run(["sh", join(import.meta.dirname, "ovn.sh"), join(server.sandbox.dir, "ovn")]);
  await server.api("POST", "/1.0/networks", {
    name: UPLINK,
    type: "bridge",
    config: {
      "ipv4.address": "10.98.0.1/24",
      "ipv4.dhcp.ranges": "10.98.0.10-10.98.0.99",
      "ipv4.ovn.ranges": "10.98.0.100-10.98.0.199",
      "ipv4.routes": UPLINK_ROUTES,
      "ipv6.address": "none",
    },
  });
}
