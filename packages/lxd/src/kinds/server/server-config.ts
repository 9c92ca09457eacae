import type { Reference, Spec } from "@lxdcdk/core/manifest";
import { apiPath, type Client, ServerError } from "../../client/index.js";
import { type Address, DEFAULT_PROJECT } from "../../model/address.js";
import { type Body, configKeyOf, textAt } from "../../model/fields.js";
import type { Live } from "../../model/live.js";
import { type Marker, SECRET } from "../../model/marker.js";
import { defineKind } from "../define.js";
import type { Draft } from "../draft.js";
import type { Job } from "../job.js";
import type { Kind } from "../kind.js";
import { planned } from "../procedures.js";
import { recordedAddresses } from "../recorded.js";
import { inTurn } from "../turns.js";
import { reviewKeys, settleSharedKeys } from "./server-keys.js";

type Settings = { readonly config?: Readonly<Record<string, unknown>> | null };

/** What stands for a value that LXD does not show, such as the trust password. */
export const HIDDEN = "(hidden)";

/**
 * Some keys of the server. Each of these resources is the whole of the server's config under a name of its own,
 * owned key by key. Its `parent` is the cluster member, if it has one.
 */
export const serverConfig: Kind = defineKind({
  name: "server-config",
  noun: "server config",
  scope: "server",
  markerHost: "ledger",
  collection: () => [],
  url: ({ parent }) => apiPath([], { target: parent }),
  isShared: () => true,
  references: volumesIn,
  storedAs: (_id, _wanted, actual, codeChanged) => actual === HIDDEN && !codeChanged,
  settle: asDeclared,

  async list(listing) {
    const addresses = await recordedAddresses(listing, serverConfig.name);
    const bodies = new Map<string | undefined, Promise<Body>>();
    return Promise.all(
      addresses.map(async (address) => {
        const body = bodies.get(address.parent) ?? look(listing.client, address);
        bodies.set(address.parent, body);
        return { address, body: await body };
      }),
    );
  },
  lookUp: look,

  review(draft) {
    reviewKeys(draft);
    if (draft.declared?.mustReplace) sendHiddenAgain(draft);
    const { marker, live, edits } = draft;
    const kept = Object.entries(live?.marker?.stored ?? {}).filter(
      ([id]) => marker?.declared[id] !== undefined && !edits.some((edit) => edit.id === id),
    );
    if (marker && kept.length > 0) draft.marker = { ...marker, stored: Object.fromEntries(kept) };
  },
  verify: settleSharedKeys,

  async read(client, address) {
    const found = await client.read<Settings>(serverConfig.url(address));
    if (!found) return undefined;
    const entries = Object.entries(found.value.config ?? {});
    const config = Object.fromEntries(entries.map(([key, value]) => [key, value === true ? HIDDEN : String(value)]));
    return { value: { config }, etag: found.etag };
  },

  // Not a PATCH: when Incus refuses one, it forgets the address that it listens on.
  async write(client, address, body, etag) {
    const url = serverConfig.url(address);
    // A `user.*` key that is left out stays.
    const keys = Object.keys((await client.get<Settings>(url)).config ?? {});
    const cleared = keys.filter((key) => key.startsWith("user.")).map((key) => [key, ""]);
    const entries = Object.entries(body.config ?? {}).map(([key, value]) => [key, value === HIDDEN || value]);
    await client.write("PUT", url, { config: Object.fromEntries([...cleared, ...entries]) }, { etag });
  },

  // The server checks the ETag well before it writes, so two writes at once would lose one.
  update: (job) =>
    inTurn(job.client, serverConfig.name, async () => {
      await job.commit();
      if (job.draft.declared) await recordRewrites(job);
    }),
});

/** A new value of a secret cannot be told from the old one where the server hides it. */
function sendHiddenAgain({ declared, before, edits }: Draft): void {
  for (const [id, after] of declared?.wanted ?? []) {
    if (before?.get(id) !== HIDDEN || edits.some((edit) => edit.id === id)) continue;
    edits.push({ id, before: HIDDEN, after, cause: "code", impact: "none", secret: true });
  }
}

/** A member that is down fails only the plans that would change it. */
async function look(client: Client, address: Address): Promise<Body> {
  try {
    return (await serverConfig.read(client, address))?.value ?? {};
  } catch (error) {
    if (address.parent !== undefined && error instanceof ServerError) return { unreadable: error.reason };
    throw error;
  }
}

/** The server does not show a value that is its default, and respells others. Only it knows which. */
async function recordRewrites(job: Job): Promise<void> {
  const { draft } = job;
  const { marker } = planned(draft);
  const shown = (await serverConfig.read(job.client, job.address))?.value.config ?? {};
  const stored: Record<string, NonNullable<Marker["stored"]>[string]> = {};
  for (const { id, after } of draft.edits) {
    const actual = shown[configKeyOf(id) ?? ""] ?? "";
    const isDeclared = marker.declared[id] !== undefined && marker.declared[id] !== SECRET;
    if (isDeclared && typeof after === "string" && actual !== after && actual !== HIDDEN) stored[id] = [after, actual];
  }
  if (Object.keys(stored).length === 0) return;
  await job.revise(draft, () => ({ marker: { ...marker, stored: { ...marker.stored, ...stored } } }));
}

function asDeclared(live: Live): Live {
  const fields = new Map(live.fields);
  for (const [id, [declared, stored]] of Object.entries(live.marker?.stored ?? {})) {
    if ((textAt(fields, id) ?? "") === stored) fields.set(id, declared);
  }
  return { ...live, fields };
}

/** These only order the work: every set of keys shows them, whichever declares them. */
function volumesIn({ config = {} }: Spec): Reference[] {
  return Object.entries(config).flatMap(([key, value]) => {
    const [pool, name] = typeof value === "string" && /^storage\..+_volume$/.test(key) ? value.split("/") : [];
    return pool && name ? [{ kind: "volume", pool, name, project: DEFAULT_PROJECT, field: [key], optional: true }] : [];
  });
}
