import { type Json, LxdcdkError, referencesIn } from "@lxdcdk/core/manifest";
import type { ServerInfo } from "../../client/index.js";
import type { Address } from "../../model/address.js";
import type { Archive } from "../../model/archive.js";
import type { Devices } from "../../model/body.js";
import { flatten, idsIn, NO_FIELDS, textAt } from "../../model/fields.js";
import { type Marker, unlessEmpty } from "../../model/marker.js";
import { importAddressOf, importArchive, reviewArchive } from "../../provider/archives.js";
import { clearIntent, type Job, runSteps, type Step, type Steps } from "../../provider/job.js";
import { isBuiltIn } from "../../provider/kind.js";
import { notice, type Proposals, refuse } from "../../provider/proposal.js";
import { type DesiredResource, isRunning, type Resource, titleOf } from "../../provider/resource.js";
import { settle } from "../../provider/settle.js";
import { restoreSnapshot, reviewRestore } from "../../provider/snapshots.js";
import { rewriteAt } from "../../provider/writes.js";
import { deleteInstance } from "./delete.js";
import { awaitHealthy } from "./health.js";
import { identityIn, isHardwareAddress, restoreIdentity } from "./identity.js";
import { setAside } from "./keep.js";
import { rootPoolOf } from "./move.js";
import { targetOf } from "./placement.js";
import { awaitIdle, mounting, start } from "./power.js";
import { expandOver, isInitialField, isUnused, willRun } from "./state.js";
import { bootOf, stopAndRelocate } from "./update.js";

// Bringing an instance back from an archive, from a snapshot, or from being kept.

export function* reviewRestoration(resource: DesiredResource): Proposals {
  const { restoration, before, desired, live } = resource;
  if (live?.marker?.unfinished?.restore && desired.rollback === undefined) {
    const note = `A rollback with --data was interrupted, so its root disk may not fit its volumes. Finish that first with \`lxdcdk rollback ${desired.stack}\`.`;
    yield { impact: "data-loss", note };
  }
  yield* reviewArchive(resource, "type");
  if (!restoration) return;
  const { archive, kept, former } = restoration;
  if (isRunning(resource)) yield { rolling: true };
  if (kept) yield { note: `The kept ${titleOf(kept)} takes its place again.` };
  if (kept && before && live && !isUnused(live))
    yield { keepsOld: true, impact: "data-loss", note: "The present instance is kept too, with its root disk." };
  yield* reviewRestore(resource, rootPoolOf(resource));
  if (!archive || archive.isOpaque) return;
  yield* refuseUnimportable(resource, archive);
  if (former.marker?.image === desired.manifest.options?.image || desired.ignores("image")) return;
  const message = `The backup holds it as it was made from "${former.marker?.image}". The next deploy rebuilds it.`;
  yield notice({ field: "image", message });
}

/** The server checks an archive's own profiles and devices as it imports it. Some let the devices be overridden. */
function* refuseUnimportable(resource: DesiredResource, archive: Archive): Proposals {
  const { graph, address } = resource;
  const overrides = overridesOf(resource, archive);
  for (const reference of referencesIn(archive.body as Parameters<typeof referencesIn>[0])) {
    const [section, device = "", key = ""] = reference.field;
    const isRoot = section === "devices" && archive.body.devices?.[device]?.path === "/";
    const kind = graph.kinds.find(reference.kind);
    const target = graph.find({ project: address.project, ...reference });
    if (!kind || isRoot || reference.optional || isBuiltIn(kind, reference) || overrides[device]?.[key]) continue;
    if (target?.after && (target.live || target.selected)) {
      yield { waitsFor: { resource: target, isOptional: true } };
      continue;
    }
    // A volume is missing along with its pool, and one refusal says enough.
    if (
      reference.kind === "volume" &&
      (overrides[device] || !graph.find({ kind: "storage-pool", name: reference.pool ?? "" }))
    )
      continue;
    yield refuse({
      field: reference.field.join("."),
      message: `Its archive uses the ${kind.noun()} "${reference.name}", and this server cannot import it without that.`,
      mend: "Restore it with the names that it had in the backup, and change them in the next deploy.",
    });
  }
}

/** The keys of the archive's devices that name another pool, volume or network than the plan does. */
function overridesOf(resource: Resource, { body }: Archive): Devices {
  if (!takesOverrides(resource.graph.server)) return {};
  const { devices } = expandOver(resource, resource.after, "after");
  const entries = Object.entries(body.devices ?? {}).flatMap(([name, archived]) => {
    const changed = ["pool", "source", "network", "parent", "security.acls", "ipv4.address", "ipv6.address"].flatMap(
      (key) => {
        const value = textAt(devices.get(name), key);
        // Incus splits its header at spaces.
        return key in archived && value && value !== archived[key] && /^[!-~]+$/.test(value) ? [[key, value]] : [];
      },
    );
    return changed.length > 0 && archived.path !== "/" ? [[name, Object.fromEntries(changed)]] : [];
  });
  return Object.fromEntries(entries);
}

function takesOverrides({ extensions }: ServerInfo): boolean {
  return extensions.has("backup_override_config") || extensions.has("import_instance_devices");
}

/** The value of the header that overrides devices, which the two servers spell differently. */
export function devicesHeader({ flavor }: Pick<ServerInfo, "flavor">, overrides: Devices): string {
  const devices = Object.entries(overrides);
  if (flavor === "lxd")
    return String(
      new URLSearchParams(devices.map(([name, keys]): [string, string] => [name, String(new URLSearchParams(keys))])),
    );
  return devices
    .flatMap(([name, keys]) => Object.entries(keys).map(([key, value]) => `${name},${key}=${value}`))
    .join(" ");
}

export function restoreInstance(resource: DesiredResource): Steps {
  const { live, restoration, address, after } = resource;
  const { archive, kept, snapshot } = restoration ?? {};
  const boot = bootOf(resource);
  const source = archive ? importAddressOf(resource, archive) : kept?.address;
  const settleAt = (at: Address, additions: Partial<Marker>): Step =>
    mounting(resource, (job) => settle(job, resource, at, additions, (id) => isInitialField(id, after)));
  const comeBack = (from: Address): Steps => [
    archive && ((job) => importInstance(job, archive, from)),
    archive?.isOpaque && ((job) => treatAsCopy(job, resource, from)),
    live && ((job) => (resource.keepsOld ? setAside(job, boot) : runSteps(job, deleteInstance()))),
    // A rollback counts it as restored only once it has its snapshot back too.
    settleAt(from, {
      rollback: undefined,
      unfinished: { boot, movingTo: address, identity: identityOf(resource), restore: snapshot && true },
    }),
    async (job) => {
      await job.client.write("POST", job.api.url(from), { name: address.name });
      job.useNewAddress();
    },
    restoreIdentity,
  ];
  return [
    live && awaitIdle,
    ...(source ? comeBack(source) : stopAndRelocate(resource)),
    snapshot && ((job) => restoreSnapshot(job, rootPoolOf(resource))),
    snapshot && settleAt(address, { unfinished: unlessEmpty({ boot }) }),
    ...(willRun(resource) ? [mounting(resource, start), awaitHealthy, clearIntent] : []),
  ];
}

function importInstance(job: Job, archive: Archive, at: Address): Promise<void> {
  const { resource, client } = job;
  const devices = devicesHeader(client.server, overridesOf(resource, archive));
  const headers = { pool: rootPoolOf(resource) ?? "", ...(devices && { devices }) };
  return importArchive(job, archive.file, at, { target: targetOf(resource), headers });
}

/** The file in `fromBackup` may be used many times, and beside its original, so the instance gets new MAC addresses. */
async function treatAsCopy(job: Job, { after }: Resource, at: Address): Promise<void> {
  const type = (await job.api.read(job.client, at))?.value.type;
  if (type === after?.get("type"))
    return rewriteAt(job, at, ({ fields }) => [...fields.keys()].filter(isHardwareAddress).map((id) => ({ id })));
  await job.client.write("DELETE", job.api.url(at));
  throw new LxdcdkError(`The file in fromBackup holds a ${type}, not a ${after?.get("type")}.`);
}

/** A restore beside the original gets new MAC addresses. */
function identityOf({ restoration, graph, live }: Resource): Record<string, Json> {
  const { kept, former } = restoration ?? {};
  if (kept) return identityIn(flatten(kept.live?.marker?.kept?.fields ?? {}));
  const identity = identityIn(former?.fields ?? NO_FIELDS);
  const others = graph.all("instance").filter((each) => each.before && each.live !== live);
  const taken = new Set(others.flatMap(({ before = NO_FIELDS }) => Object.values(identityIn(before))));
  for (const id of idsIn(identity)) if (isHardwareAddress(id) && taken.has(identity[id] ?? null)) identity[id] = null;
  return identity;
}
