import { keyMatcher, splitList } from "@lxdcdk/core/manifest";
import { type Device, devicesOf, isRootDisk } from "../../model/devices.js";
import { configField, configKeyOf, deviceOf, type Fields, isOn, NO_FIELDS, textAt } from "../../model/fields.js";
import { type Proposals, refuse } from "../../provider/proposal.js";
import type { Resource } from "../../provider/resource.js";

// What a project with `restricted` refuses of its instances and profiles.

const isLowLevel = keyMatcher([
  ...["raw.{lxc,apparmor,seccomp}", "linux.kernel_modules", "boot.host_shutdown_timeout"],
  ...["security.{devlxd,guestapi}.images", "security.idmap.{base,size}"],
]);

const BLOCKED_DEVICES = ["gpu", "infiniband", "pci", "proxy", "unix-block", "unix-char", "unix-hotplug", "usb"];

/** The restriction that blocks a key, and the value that would lift it. */
type Block = readonly [restriction: string, value: string];

export function* checkRestrictions(resource: Resource): Proposals {
  const { graph, address, edits, after = NO_FIELDS } = resource;
  const project = graph.find({ kind: "project", name: address.project ?? "" })?.after;
  if (!project || !isOn(project.get(configField("restricted")))) return;
  const settingOf = (restriction: string): string | undefined =>
    textAt(project, configField(`restricted.${restriction}`));
  const isContainer = after.get("type") !== "virtual-machine";
  const devices = devicesOf(after);
  const blocks = new Map<string, Block | undefined>();
  for (const { id, after: value } of edits) {
    const [key, name] = [configKeyOf(id), deviceOf(id)];
    const device = name === undefined ? undefined : devices.get(name);
    if (device) blocks.set(`devices.${name}`, deviceBlock(device, settingOf));
    else if (key !== undefined && value !== undefined && isContainer) blocks.set(key, keyBlock(key, after, settingOf));
  }
  for (const [field, block] of blocks) {
    if (!block) continue;
    const [restriction, value] = block;
    yield refuse({
      field,
      message: `Project "${address.project}" is restricted, and blocks this.`,
      mend: `Have restricted.${restriction} set to "${value}" there.`,
    });
  }
}

type SettingOf = (restriction: string) => string | undefined;

function keyBlock(key: string, fields: Fields, settingOf: SettingOf): Block | undefined {
  const unless = (restriction: string, ...values: string[]): Block | undefined =>
    values.includes(settingOf(restriction) ?? "") ? undefined : [restriction, values[0] ?? ""];
  const isSet = isOn(fields.get(configField(key)));
  if (key === "security.privileged" && isSet) return unless("containers.privilege", "allow");
  if (key === "security.nesting" && isSet) return unless("containers.nesting", "allow");
  if (isLowLevel(key)) return unless("containers.lowlevel", "allow");
  const intercepts =
    isSet && key.startsWith("security.syscalls.intercept.") && settingOf("containers.lowlevel") !== "allow";
  return intercepts ? unless("containers.interception", "allow", "full") : undefined;
}

function deviceBlock(device: Device, settingOf: SettingOf): Block | undefined {
  const type = textAt(device, "type") ?? "";
  const setting = settingOf(`devices.${type}`);
  const block: Block = [`devices.${type}`, "allow"];
  if (BLOCKED_DEVICES.includes(type)) return setting === "allow" ? undefined : block;
  if (type === "nic") return setting === "block" || (setting !== "allow" && !device.has("network")) ? block : undefined;
  const source = textAt(device, "source");
  if (type !== "disk" || isRootDisk(device) || /^(cloud-init|agent):/.test(source ?? "")) return undefined;
  if (setting === "block" || (setting !== "allow" && !device.has("pool"))) return block;
  const paths = splitList(settingOf("devices.disk.paths") ?? "");
  const isInside = (path: string): boolean => `${source}/`.startsWith(`${path.replace(/\/+$/, "")}/`);
  return source?.startsWith("/") && paths.length > 0 && !paths.some(isInside)
    ? ["devices.disk.paths", [...paths, source].join(",")]
    : undefined;
}
