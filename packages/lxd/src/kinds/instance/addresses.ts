import { splitList } from "@lxdcdk/core/manifest";
import { apiPath, ServerError } from "../../client/index.js";
import type { Address } from "../../model/address.js";
import type { Body } from "../../model/fields.js";
import type { Live, Question } from "../../model/live.js";

export type Family = "ipv4" | "ipv6";

export interface InstanceState {
  readonly status: string;
  readonly pid: number;
  readonly processes: number;
  readonly network: Readonly<Record<string, Interface>> | null;
}

interface Interface {
  readonly hwaddr: string;
  readonly addresses: readonly { readonly family: string; readonly address: string; readonly scope: string }[] | null;
}

export interface Nic {
  readonly name: string;
  readonly keys: Readonly<Record<string, string>>;
  readonly hwaddr?: string;
}

export function stateOf({ project, name }: Address): Question<InstanceState | undefined> {
  const path = apiPath(["instances", name, "state"], { project });
  const unlessStopping = (error: unknown): undefined => {
    // Incus fails like this between the end of an instance's processes and the end of its stop.
    if (!(error instanceof ServerError && error.reason.startsWith("Invalid PID"))) throw error;
  };
  return { id: path, answer: (client) => client.find<InstanceState>(path).catch(unlessStopping) };
}

/** Its own NICs and those of its profiles, in the order of their names. */
export function nicsOf({ body }: Live): Nic[] {
  return Object.entries((body.expanded_devices as Body["devices"]) ?? {})
    .filter(([, keys]) => keys.type === "nic")
    .map(([name, keys]) => ({ name, keys, hwaddr: keys.hwaddr ?? body.config?.[`volatile.${name}.hwaddr`] }))
    .sort((one, other) => (one.name < other.name ? -1 : 1));
}

export function fixedAddress({ keys }: Nic, family: Family): string | undefined {
  // An OCI container's, and an ipvlan NIC's, may have a prefix length.
  return splitList(keys[`${family}.address`] ?? "")
    .find((address) => address !== "none")
    ?.split("/")[0];
}

/** Found by MAC address, since a guest names its interfaces as it likes and makes more of its own. */
export function leasedAddress(nic: Nic, family: Family, state: InstanceState | undefined): string | undefined {
  const wanted = family === "ipv4" ? "inet" : "inet6";
  const addresses = Object.values(state?.network ?? {})
    .filter(({ hwaddr }) => hwaddr.toLowerCase() === nic.hwaddr?.toLowerCase())
    .flatMap(({ addresses }) => addresses ?? [])
    .filter((address) => address.family === wanted && address.scope === "global")
    .map(({ address }) => address);
  if (family === "ipv4") return addresses[0];
  // Temporary addresses come and go, and Linux lists the newest first.
  return addresses.find((address) => address.includes("ff:fe")) ?? addresses.at(-1);
}

export function describeMissingAddress({ name, keys }: Nic, family: Family): string {
  const network = keys.network ?? keys.parent;
  return `has no ${family.replace("ip", "IP")} address on NIC "${name}"${network ? ` (network "${network}")` : ""}`;
}
