import { splitList } from "@lxdcdk/core/manifest";
import { groupBy, oncePer } from "../../model/collections.js";
import { type Device, networkOf } from "../../model/devices.js";
import { isOn, textAt } from "../../model/fields.js";
import { notice, type Proposals } from "../../provider/proposal.js";
import { type Graph, isRunning, type Resource, runsAfterwards, titleOf } from "../../provider/resource.js";
import { isExclusive, volumesOf } from "./layout.js";
import { expandOver, isVirtualMachine } from "./state.js";

// An instance that has left the code is deleted last, so for a while it runs beside its successor.

/** What two instances cannot have at once. `takeClaims` deals with fixed addresses on a network, and with ports. */
export function exclusiveValuesOf(instance: Resource, when: "before" | "after"): string[] {
  const devices = [...expandOver(instance, instance[when], when).devices.values()];
  const volumes = volumesOf(instance, when).filter(isExclusive);
  return [
    // Instances of one name in two projects have one DNS name.
    `instance ${instance.address.name.toLowerCase()}`,
    ...devices.flatMap((device) => exclusiveValuesIn(instance, device)),
    ...volumes.map(({ address }) => `volume ${address.pool}/${address.name}`),
  ];
}

function exclusiveValuesIn(instance: Resource, device: Device): string[] {
  const valuesAt = (...keys: string[]): string[] =>
    keys.flatMap((key) => splitList(textAt(device, key)?.toLowerCase() ?? "").map((value) => `${key} ${value}`));
  switch (device.get("type")) {
    case "nic":
    case "infiniband": {
      const link = networkOf(device, instance.address.project);
      const network = link && instance.graph.find(link);
      const isPhysical = (device.get("nictype") ?? network?.before?.get("type")) === "physical";
      return [
        ...valuesAt(
          "hwaddr",
          "host_name",
          "ipv4.routes",
          "ipv6.routes",
          "ipv4.routes.external",
          "ipv6.routes.external",
        ),
        ...(network ? [] : valuesAt("ipv4.address", "ipv6.address")),
        ...(isPhysical ? valuesAt("parent", "network") : []),
      ];
    }
    case "proxy":
      return isOn(device.get("nat")) ? valuesAt("listen") : [];
    case "disk":
      return device.has("path") ? [] : valuesAt("source");
    case "gpu":
    case "pci":
    case "usb":
      // A virtual machine has the device to itself, and two ways to name one device cannot be compared.
      return isVirtualMachine(instance) ? [`a ${device.get("type")} device`] : [];
    default:
      return [];
  }
}

/** The volumes that an instance mounts for writing. */
function writtenVolumesOf(instance: Resource, when: "before" | "after"): string[] {
  const mounts = [...expandOver(instance, instance[when], when).devices.values()].filter(
    (device) => device.has("pool") && device.has("source") && device.has("path") && !isOn(device.get("readonly")),
  );
  return mounts.map((disk) => JSON.stringify([instance.address.project, disk.get("pool"), disk.get("source")]));
}

const deletedWriters = oncePer((graph: Graph) => {
  const deleted = graph.all("instance").filter((each) => each.action === "delete" && isRunning(each));
  const pairs = deleted.flatMap((instance) => writtenVolumesOf(instance, "before").map((id) => ({ id, instance })));
  return groupBy(pairs, ({ id }) => id);
});

/** Replicas share a volume on purpose, but two databases would corrupt it, and a plan cannot tell which these are. */
export function* noticeSharedVolumes(resource: Resource): Proposals {
  const writers = deletedWriters(resource.graph);
  if (writers.size === 0 || resource.action !== "create" || !runsAfterwards(resource)) return;
  const [old] = writtenVolumesOf(resource, "after").flatMap((id) => writers.get(id) ?? []);
  if (!old) return;
  yield notice({
    message: `It mounts a volume that the ${titleOf(old.instance)} also writes to until that is deleted.`,
    mend: "If only one of them may have it, first deploy the old one with running: false.",
  });
}
