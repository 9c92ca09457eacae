import type { Consent, Plan } from "@lxdcdk/lxd";
import { expect } from "vitest";
import type { ProxiedRequest } from "../support/proxy.js";
import { type Item, pathOf, VOCABULARY } from "./blueprint.js";
import { changeAt, formerUrlOf, instanceUrlsOf, isInGuest, restartedBy } from "./changes.js";
import { isOwnRecord, isRunning, landingOf, markerOf, type Survey, settingsOf, type Thing, urlOf } from "./survey.js";

/** One deploy or destroy, as it was seen from outside. */
export interface Run {
  readonly plan: Plan;
  readonly consent: Consent;
  /** When the plan was made. It is `before` itself unless someone meddled in between. */
  readonly seen: Survey;
  readonly before: Survey;
  readonly after: Survey;
  readonly writes: readonly ProxiedRequest[];
}

/** The name under which a successor or a trial is made. */
const SPARE = /\/lxdcdk-[0-9a-f]+\?/;

/** The instance or volume that has a thing's disk after a run. */
export function successorOf({ url, data }: Thing, { plan, after }: Run): Thing | undefined {
  const change = changeAt(plan, url);
  const places = [url, ...(change ? [urlOf(change)] : [])];
  return places.map((place) => after.get(place)).find((each) => data && each?.data === data);
}

export function expectOnlyPlannedWrites({ plan, before, writes }: Run): void {
  const planned = new Set(plan.changes.flatMap((change) => [urlOf(change), formerUrlOf(change)]));
  for (const change of plan.changes) for (const url of restartedBy(change)) planned.add(url);
  for (const change of plan.changes.filter(isInGuest)) for (const url of instanceUrlsOf(change, plan)) planned.add(url);
  for (const subject of plan.snapshots ?? []) planned.add(urlOf(subject));
  // A volume is detached from its users while it is renamed, moved or replaced.
  const detached = plan.changes.filter(
    (it) => it.kind === "volume" && (it.action === "replace" || urlOf(it) !== formerUrlOf(it)),
  );
  for (const { url, project, body } of before.values()) {
    const volumes = Object.values<any>(body.devices ?? {}).flatMap(({ source: name, pool }) =>
      name && pool ? landingOf({ kind: "volume", name, pool, project } as Item, before) : [],
    );
    if (detached.some((change) => volumes.includes(formerUrlOf(change)))) planned.add(url);
  }
  const unplanned = writes.map(targetOf).filter((url) => !planned.has(url) && !SPARE.test(url) && !isOwnRecord(url));
  expect(unplanned, "writes to what the plan does not name").toEqual([]);
}

export function targetOf({ url, body }: ProxiedRequest): string {
  const { pathname, searchParams } = new URL(url, "http://server");
  const [, , list = "", first, , , volume] = pathname.split("/");
  const project = searchParams.get("project");
  if (pathname.includes("/volumes/")) return urlOf({ kind: "volume", project, pool: first, name: volume ?? body.name });
  return urlOf({ kind: list.slice(0, -1), project, name: first ?? body.name });
}

/** The server is as it was, with exactly the plan's changes made. */
export function expectPlanCarriedOut({ plan, before, after }: Run): void {
  const expected = new Set(
    plan.changes
      .filter((change) => change.action !== "delete" && !isInGuest(change) && !isOwnRecord(change.name))
      .map(urlOf),
  );
  for (const thing of before.values()) {
    const change = changeAt(plan, thing.url);
    if (change?.action === "delete") continue;
    const url = change ? urlOf(change) : thing.url;
    expected.add(url);
    const now = after.get(url);
    if (!now || plan.changes.some((each) => each.action === "create" && urlOf(each) === url)) continue;
    const settings = settingsOf(withRenames(thing, plan, before));
    for (const { path, after: value } of change?.fields ?? []) {
      if (["name", "pool", "project", "image", "running"].includes(path[0]!)) continue;
      if (value === null) settings.delete(path.join(" "));
      else settings.set(path.join(" "), value);
    }
    expect(settingsOf(now.body), `the settings of ${url}`).toEqual(settings);
    if (!change && !plan.changes.flatMap(restartedBy).includes(url))
      expect(markerOf(now), `the marker of ${url}`).toBe(markerOf(thing));
    const power = change?.fields.find(({ path }) => path[0] === "running");
    expect(isRunning(now), `whether ${url} runs`).toBe(power ? power.after : isRunning(thing));
  }
  // A project's default profile comes and goes with it.
  const standalone = (urls: Iterable<string>) => [...urls].filter((url) => !url.includes("/profiles/default?")).sort();
  expect(standalone(after.keys()), "what exists").toEqual(standalone(expected));
}

/** The server rewrites references to a profile or a volume that is renamed or moved. */
function withRenames({ body, project }: Thing, plan: Plan, before: Survey): unknown {
  const moved = (kind: "profile" | "volume", name: string, pool?: string) =>
    changeAt(plan, landingOf({ kind, name, pool, project } as Item, before));
  const devices = Object.entries<any>(body.devices ?? {}).map(([name, device]) => {
    const volume = device.source && moved("volume", device.source, device.pool);
    return [name, volume ? { ...device, source: volume.name, pool: volume.pool } : device];
  });
  const profiles = body.profiles?.map((name: string) => moved("profile", name)?.name ?? name);
  return { ...body, profiles, devices: Object.fromEntries(devices) };
}

/** `precious` is the data that the code protects or retains. */
export function expectNoHarm(run: Run, isDestroy: boolean, precious: ReadonlySet<string>): void {
  const { plan, before } = run;
  for (const thing of before.values()) {
    // What a cut has left of a trial has only the witness that the survey planted on it.
    if (!thing.data || (SPARE.test(thing.url) && markerOf(thing)?.includes('"trial":true'))) continue;
    const change = changeAt(plan, thing.url);
    const asks = (consent: string) =>
      isDestroy ? change?.action === "delete" : change?.needs.includes(consent as never);
    const places = [thing.url, ...(change ? [urlOf(change)] : [])];
    const now = successorOf(thing, run);
    if (!now) {
      expect(asks("allowDataLoss"), `consent to lose the data of ${thing.url}`).toBe(true);
      expect(precious.has(thing.data), `${thing.url} is protected or retained`).toBe(false);
    } else if (isRunning(thing) && (!isRunning(now) || now.body.last_used_at !== thing.body.last_used_at)) {
      const isDeclaredStopped = change?.fields.some(({ path, after }) => path[0] === "running" && after === false);
      const isReached = plan.changes.flatMap(restartedBy).some((url) => places.includes(url));
      expect(
        isDeclaredStopped || isReached || asks("restart") || asks("allowDataLoss"),
        `consent to stop ${thing.url}`,
      ).toBe(true);
    }
  }
}

/** The server deletes snapshots and forwards with their parent. Only a disk that is given up takes its own along. */
export function expectChildrenKept(run: Run): void {
  const { plan, before, after } = run;
  for (const thing of before.values()) {
    const change = changeAt(plan, thing.url);
    const now = thing.data ? successorOf(thing, run) : (after.get(thing.url) ?? (change && after.get(urlOf(change))));
    if (now || !thing.data)
      expect(now?.children ?? [], `the snapshots or forwards of ${thing.url}`).toEqual(thing.children);
  }
}

/** The files on a foreign volume are left to `expectFilesKept`, since an app may declare some there. */
export function expectForeignUntouched({ plan, seen, before, after, writes }: Run, foreign: ReadonlySet<string>): void {
  // The server rewrites references to these, and a run that ends early may have moved any number of them.
  const movesAny = plan.changes.some(
    (change) => ["profile", "volume"].includes(change.kind) && urlOf(change) !== formerUrlOf(change),
  );
  const commands = writes.filter(({ url }) => /\/exec(\?|$)/.test(url)).map(targetOf);
  for (const url of foreign) {
    const thing = before.get(url)!;
    if (changeAt(plan, url)?.needs.includes("adopt")) continue;
    const mayRestart = seen.get(url)?.data === thing.data && plan.changes.flatMap(restartedBy).includes(url);
    const stateOf = (each: Thing) => ({
      data: each.data,
      settings: [...settingsOf(each.body)].filter(([id]) => !(movesAny && /^profiles$| (source|pool)$/.test(id))),
      markers: Object.keys(each.body.config).filter((key) => key.startsWith("user.lxdcdk")),
      marker: markerOf(each),
      power: each.kind === "instance" && !mayRestart && [each.body.status, each.body.last_used_at],
      files: each.kind === "instance" && Object.fromEntries(each.files),
    });
    expect(commands, `commands in the foreign ${url}`).not.toContain(url);
    const now = after.get(url);
    expect(now && stateOf(now), `the foreign ${url}`).toEqual(stateOf(thing));
  }
}

export function expectForeignLeftOut({ changes }: Plan, foreign: ReadonlySet<string>): void {
  const taken = changes.filter((change) => foreign.has(formerUrlOf(change)) && !change.needs.includes("adopt"));
  expect(taken.map(formerUrlOf), "foreign resources in the plan").toEqual([]);
}

/** `inherited` are the resources on which keys that the code never declared have a right to stay. */
export function expectDeclared(items: readonly Item[], after: Survey, inherited: ReadonlySet<string>): void {
  for (const item of items) {
    const thing = after.get(landingOf(item, after));
    expect(thing?.url, `where ${pathOf(item)} is`).toBe(landingOf(item, after));
    if (!thing) continue;
    const { ignoreChanges: [ignored] = [], drift } = item.lifecycle;
    const isManaged = ([id]: readonly [string, unknown]) =>
      !ignored ||
      !id
        .replace(/^config /, "")
        .replace(" ", ".")
        .startsWith(ignored.replace("*", ""));
    const declared = [...settingsOf(item)].filter(isManaged);
    const actual = [...settingsOf(thing.body)].filter(isManaged);
    expect(Object.fromEntries(actual), `the keys of ${pathOf(item)}`).toMatchObject(Object.fromEntries(declared));
    if (item.nicOverrides)
      expect(thing.body.expanded_devices.eth0).toMatchObject({ type: "nic", ...item.nicOverrides });
    if (typeof item.running === "boolean") expect(isRunning(thing), `whether ${pathOf(item)} runs`).toBe(item.running);

    if (drift === "keep" || item.name === "default" || inherited.has(thing.url)) continue;
    const extra = actual.filter(([id]) => isOnlyEverDeclared(item, id) && !settingsOf(item).has(id));
    expect(extra, `what ${pathOf(item)} has beyond its code`).toEqual([]);
  }
}

/** Neither the server nor a pool nor an override fills this in. */
function isOnlyEverDeclared({ kind, nicOverrides }: Item, id: string): boolean {
  const key = id.replace(/^config /, "");
  if (id.startsWith("devices ")) return !(nicOverrides && id.startsWith("devices eth0 "));
  return key.startsWith("user.") || (kind !== "volume" && key in VOCABULARY[kind] && !key.startsWith("features."));
}
