import { inputsOf, type Value } from "@lxdcdk/core/manifest";
import type { FileHost } from "../../client/index.js";
import { type Address, DEFAULT_PROJECT } from "../../model/address.js";
import { devicesOf, type Expanded, expand, isRootDisk, rootDiskOf } from "../../model/devices.js";
import { deviceField, deviceOf, type FieldId, type Fields, NO_FIELDS, partsOf, pathOf } from "../../model/fields.js";
import type { Live } from "../../model/live.js";
import { type Proposals, refuse } from "../../provider/proposal.js";
import type { Desired, Edit, Resource } from "../../provider/resource.js";

// What an instance is: its power state, and its settings once its profiles are merged in.

export const PROTECTION = "security.protection.delete";

export function refOf({ project = DEFAULT_PROJECT, name, pool, member }: Address): FileHost {
  return pool === undefined ? { project, name } : { project, name, pool, member };
}

/** Whether an instance is not stopped. Frozen and Ready ones have processes that a stop would end. */
export function isUp({ body }: Live): boolean {
  return body.status !== "Stopped";
}

/** When it last started, by the server's clock, whoever started it. */
export function lastStart({ body }: Pick<Live, "body">): string {
  return String(body.last_used_at);
}

export function hasNeverRun(live: Live): boolean {
  return !isUp(live) && !(Date.parse(lastStart(live)) > 0) && !live.body.config?.["volatile.last_state.power"];
}

/** Whether it is a successor that a killed rebuild left before it was put into service. */
export function isUnused(live: Live): boolean {
  return live.marker?.unfinished?.create === true && hasNeverRun(live);
}

/** Whether it is to be running once the plan is applied. */
export function willRun({ desired, live, action }: Resource): boolean {
  const existing = action === "create" ? undefined : live;
  const running = existing && desired?.ignores("running") ? "unmanaged" : desired?.manifest.options?.running;
  if (typeof running === "boolean") return running;
  return existing !== undefined && (isUp(existing) || existing.marker?.unfinished?.boot !== undefined);
}

export function isVirtualMachine({ before, after }: Resource): boolean {
  return (after ?? before)?.get("type") === "virtual-machine";
}

/** How long a boot may take, unless the code says otherwise. A cloud image for virtual machines boots twice at first. */
export function bootSecondsOf(instance: Resource): number {
  return isVirtualMachine(instance) ? 300 : 60;
}

const CLOUD_INIT_SECONDS = 600;

/** How long a deploy waits for a guest to be healthy, or to have an address or an agent. */
export function waitSecondsOf(instance: Resource): number {
  const check = instance.desired?.manifest.options?.waitFor;
  return check?.timeout ?? (check?.cloudInit ? CLOUD_INIT_SECONDS : bootSecondsOf(instance));
}

/** The profiles that an instance with these fields has, in order. */
export function profilesOf({ graph, address }: Resource, fields: Fields | undefined): Resource[] {
  const names = (fields?.get("profiles") ?? []) as readonly string[];
  const found = names.map((name) => graph.find({ kind: "profile", project: address.project, name }));
  return found.filter((profile) => profile !== undefined);
}

/** Merges an instance's `own` fields with its profiles, as those are before or after the plan. */
export function expandOver(resource: Resource, own: Fields | undefined, when: "before" | "after"): Expanded {
  return expand([...profilesOf(resource, own).map((profile) => profile[when] ?? profile.before), own]);
}

/** The server replaces a profile's device whole, so an override of one key is a copy with that key changed. */
export function* applyDeviceOverrides(resource: Resource & { readonly desired: Desired }): Proposals {
  const { fields, manifest } = resource.desired;
  const overrides = manifest.options?.deviceOverrides;
  if (!overrides) return;
  const inherited = expand([...profilesOf(resource, fields).map(withTokens), fields]).devices;
  const completed = new Map(fields);
  for (const [name, keys] of Object.entries(overrides)) {
    const device = inherited.get(name);
    if (device) {
      const merged = new Map<string, Value>(keys === null ? [["type", "none"]] : [...device, ...Object.entries(keys)]);
      for (const [key, value] of merged) completed.set(deviceField(name, key), value ?? "");
    } else {
      const message = `None of its profiles has a device "${name}" to override.`;
      yield refuse({
        field: `devices.${name}`,
        message,
        mend: "Correct the name, or declare the whole device with its type.",
      });
    }
  }
  yield { desired: { fields: completed } };
}

/** A profile's fields with their tokens as declared, so that a copy reads the same before and after a deploy. */
function withTokens({ selected, desired, before, after = before }: Resource): Fields | undefined {
  if (!selected || !desired || !after) return after;
  const tokens = [...desired.fields].filter(([id, value]) => inputsOf(value).length > 0 && !desired.ignores(id));
  return new Map([...after, ...tokens]);
}

/** The keys and devices stored since a running instance last started, each with the resource that stored it. */
export function awaitedBy(instance: Resource): { part: string; source: Resource }[] {
  const { live } = instance;
  if (!live || !isUp(live)) return [];
  const started = Date.parse(lastStart(live));
  const layers = [...profilesOf(instance, instance.before), instance];
  return layers.flatMap((source, index) =>
    Object.entries(source.live?.marker?.awaitingRestart ?? {})
      .filter(([, since]) => started <= Date.parse(since))
      .filter(([part]) => !layers.slice(index + 1).some((later) => partsOf(later.before).has(part)))
      .map(([part]) => ({ part, source })),
  );
}

// A root disk's `initial.*` keys shape its volume at creation. No server lets them be added or changed later,
// and LXD 6.8 does not even store them on an instance.
const isInitialKey = (key: string): boolean => key.startsWith("initial.");

export function isInitialField(id: FieldId, fields: Fields = NO_FIELDS): boolean {
  const [section, name = "", key = ""] = pathOf(id);
  return section === "devices" && isInitialKey(key) && isRootDisk(devicesOf(fields).get(name) ?? new Map());
}

export function initialEditsOf({ edits, after }: Resource): Edit[] {
  return edits.filter((edit) => edit.after !== undefined && isInitialField(edit.id, after));
}

/** The server gives a new instance its own copy of a profile's root disk that has such keys. */
export function getsOwnRootDisk(resource: Resource): boolean {
  const root = rootDiskOf(expandOver(resource, resource.after, "after"));
  if (!root || ![...root.device.keys()].some(isInitialKey)) return false;
  return ![...(resource.after?.keys() ?? [])].some((id) => deviceOf(id) === root.name);
}
