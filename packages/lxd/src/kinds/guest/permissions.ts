import { text } from "node:stream/consumers";
import { didYouMean, type Json } from "@lxdcdk/core/manifest";
import {
  type Client,
  type Entry,
  type FileHost,
  type FilePermissions,
  readFile,
  ServerError,
} from "../../client/index.js";
import type { Query } from "../../model/live.js";
import type { Diagnostic } from "../../provider/proposal.js";
import { type Desired, type Edit, isNew, type Resource } from "../../provider/resource.js";

// The mode, owner and group of a file or a directory.

/** The ids of a guest's users and groups, by name. */
export type Accounts = Readonly<Record<"owner" | "group", ReadonlyMap<string, number>>>;

const FILES = { owner: "/etc/passwd", group: "/etc/group" } as const;
const NAMES = { uid: "owner", gid: "group" } as const;

export function namesAccounts({ manifest: { spec } }: Desired): boolean {
  return spec.owner !== undefined || spec.group !== undefined;
}

/** The files are read, and no command is run, so that this also works in a stopped container. */
export async function readAccounts(client: Client, instance: FileHost): Promise<Accounts> {
  const read = async (path: string): Promise<Map<string, number>> => {
    const content = await readFile(client, instance, path);
    const entries = [...(content ? await text(content) : "").matchAll(/^([^:\n]+):[^:\n]*:(\d+):/gm)];
    return new Map(entries.reverse().map(([, name = "", id]) => [name, Number(id)]));
  };
  const [owner, group] = await Promise.all([read(FILES.owner), read(FILES.group)]);
  return { owner, group };
}

export function accountsQuery(instance: FileHost): Query<Accounts | undefined> {
  return {
    id: JSON.stringify(["accounts", instance.project, instance.name]),
    run: (client) =>
      readAccounts(client, instance).catch((error: unknown) => {
        if (error instanceof ServerError) return undefined;
        throw error;
      }),
  };
}

/** Says which of the declared names the guest lacks. */
export function missingAccounts({ manifest: { spec } }: Desired, accounts: Accounts): Diagnostic[] {
  return Object.values(NAMES).flatMap((field) => {
    const name = spec[field];
    if (typeof name !== "string" || accounts[field].has(name)) return [];
    const [noun, construct] = field === "owner" ? ["user", "GuestUser"] : ["group", "GuestGroup"];
    const mend = didYouMean(name, [...accounts[field].keys()]) ?? `Declare a ${construct} before this.`;
    return { field, message: `The guest has no ${noun} "${name}" in ${FILES[field]}.`, mend };
  });
}

/** The desired permissions. Those under `ignoreChanges`, and names that have no id yet, come from the existing entry. */
export function permissionsOver(
  existing: Entry | undefined,
  desired: Desired,
  accounts: Accounts | undefined,
): Required<FilePermissions> {
  const { spec } = desired.manifest;
  const idOf = (id: "uid" | "gid"): number => {
    const name = spec[NAMES[id]];
    const declared = typeof name === "string" ? accounts?.[NAMES[id]].get(name) : Number(spec[id]);
    const isIgnored = desired.ignores(id) || desired.ignores(NAMES[id]);
    return (isIgnored ? existing?.[id] : undefined) ?? declared ?? existing?.[id] ?? 0;
  };
  const mode = existing && desired.ignores("mode") ? existing.mode : Number.parseInt(String(spec.mode), 8);
  return { mode, uid: idOf("uid"), gid: idOf("gid") };
}

export function modeText(mode: number): string {
  return mode.toString(8).padStart(4, "0");
}

/** The edits that the code has made to the permissions. */
export function permissionEditsInCode({ edits, desired }: Resource): Edit[] {
  return edits.filter(({ id }) => ["mode", ...Object.entries(NAMES).flat()].includes(id) && desired?.fields.has(id));
}

/** The edits that give an entry, or something new, its permissions. */
export function permissionEdits(
  resource: Resource,
  desired: Desired,
  entry: Entry | undefined,
  accounts?: Accounts,
): Edit[] {
  const inCode = permissionEditsInCode(resource);
  const wanted = permissionsOver(entry, desired, accounts);
  return (["mode", "uid", "gid"] as const).flatMap((key): Edit[] => {
    const field = key !== "mode" && desired.fields.has(NAMES[key]) ? NAMES[key] : undefined;
    const name = field && String(desired.fields.get(field));
    const isUnknown = field && name && accounts && !accounts[field].has(name) && !desired.ignores(field);
    const differs = entry?.[key] !== wanted[key] || isUnknown;
    if (!differs && !isNew(resource)) return [];
    const shown = (value: number): Json =>
      key === "mode"
        ? modeText(value)
        : ([...((field && accounts?.[field]) ?? [])].find(([, id]) => id === value)?.[0] ?? value);
    const id = field ?? key;
    const cause = isNew(resource) || inCode.some((edit) => edit.id === id) ? "code" : "drift";
    return [
      {
        id,
        before: entry && differs ? shown(entry[key]) : undefined,
        after: name ?? shown(wanted[key]),
        cause,
        impact: "none",
      },
    ];
  });
}
