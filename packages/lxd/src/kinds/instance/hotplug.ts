import type { Value } from "@lxdcdk/core/manifest";
import { apiPath, unlessCode } from "../../client/index.js";
import type { Expanded } from "../../model/devices.js";
import { byteCount, isOn, textAt } from "../../model/fields.js";
import type { Rating } from "../../model/impact.js";
import type { Query } from "../../model/live.js";
import type { Resource } from "../../provider/resource.js";

// Whether a running virtual machine can get other CPUs or memory. The server sets the maximum of each at the boot.

interface Hardware {
  readonly cpu: { readonly total: number };
  readonly memory: { readonly total: number };
}

/** A restricted client may not read it. */
function hardwareOf(member: string | undefined): Query<Hardware | undefined> {
  const path = apiPath(["resources"], { target: member });
  return { id: path, run: (client) => unlessCode(client.find<Hardware>(path), "forbidden") };
}

const MOST_CPUS = 64;
const DEFAULT_MEMORY = "1GiB";
/** Linux takes new memory in blocks of this size. */
const MEMORY_BLOCK = 128 * 2 ** 20;

const restart = (note: string): Rating => ({ impact: "restart", note });

/** Rates an edit to `limits.cpu` or `limits.memory`. Any other key gives `undefined`. */
export function rateHotplug(machine: Resource, key: string, before: Expanded, after: Expanded): Rating | undefined {
  if (key !== "limits.cpu" && key !== "limits.memory") return undefined;
  const { graph, live } = machine;
  if (live?.body.architecture !== "x86_64") return { impact: "restart" };
  if (before.config.has("raw.qemu.conf") || isOn(before.config.get("security.sev")))
    return restart("its QEMU settings may rule out a live change");
  const hardware = graph.query(hardwareOf(graph.server.clustered ? live.body.location : undefined));
  const [old, wanted] = [before.config.get(key), after.config.get(key)];
  return key === "limits.cpu"
    ? rateCpus(machine, old, wanted, hardware)
    : rateMemory(machine, before, wanted, hardware);
}

function rateCpus({ graph }: Resource, old: Value = "1", wanted: Value = "1", hardware?: Hardware): Rating {
  if (!graph.server.extensions.has("cpu_hotplug")) return restart("this server cannot plug in CPUs");
  const [from, to] = [Number(old), Number(wanted)];
  if (Number.isNaN(from + to)) return restart("only a number of CPUs can change live");
  if (to < from) return { impact: "live", note: "the guest gives up CPUs" };
  if (to > Math.min(hardware?.cpu.total ?? 0, MOST_CPUS)) return restart("more than the host is known to plug in");
  return { impact: "live", note: "CPUs are plugged in" };
}

function rateMemory(
  { graph, desired }: Resource,
  before: Expanded,
  wanted: Value | undefined,
  hardware?: Hardware,
): Rating {
  const { config } = before;
  const [from, to] = [byteCount(config.get("limits.memory") ?? DEFAULT_MEMORY), byteCount(wanted)];
  if (Number.isNaN(from + to)) return restart("only one size can change live to another");
  if (isOn(config.get("limits.memory.hugepages"))) return restart("huge pages cannot change live");
  // A guest that cannot spare the memory fails the change, so there has to be another way.
  if (to < from && desired?.mayRestart) return restart("--restart names it, so its guest is not asked for the memory");
  if (to <= from) return { impact: "live", note: "the guest gives up memory" };

  const setting = textAt(config, "limits.memory.hotplug") ?? "true";
  const isPluggable = graph.server.extensions.has("memory_hotplug") && !/bsd/i.test(textAt(config, "image.os") ?? "");
  const most = isOn(setting) ? (hardware?.memory.total ?? 0) : byteCount(setting);
  if (!isPluggable || !(to <= most)) return restart("more than the server can plug in");
  if ((to - from) % MEMORY_BLOCK !== 0) return restart("only a multiple of 128MiB can be plugged in");
  return { impact: "live", note: "memory is plugged in" };
}
