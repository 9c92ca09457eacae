import {
  type AttributeToken,
  closestTo,
  enclosingPaths,
  inputsOf,
  type Matcher,
  type Problem,
  pathMatcher,
  type Spec,
  type Value,
} from "@lxdcdk/core/manifest";
import { closureOf } from "../model/collections.js";
import { constructPathOf, contentsOf, instancesOfMember, isRunning, targetsOf } from "../provider/resource.js";
import type { PlanContext } from "./context.js";
import type { Draft } from "./draft.js";

/** What each desired resource depends on, by the values in the manifest. */
export type Needs = ReadonlyMap<Draft, readonly Draft[]>;

export function desiredNeeds(context: PlanContext): Needs {
  return new Map([...context.desired.values()].map((draft) => [draft, needsOf(context, draft)]));
}

/** Tells whether a need counts. `reason` is the token that is read from it, or says that the app asked for the order. */
export type NeedFilter = (need: Draft, reason: AttributeToken | "dependsOn") => boolean;

export function needsOf(context: PlanContext, draft: Draft, counts: NeedFilter = () => true): Draft[] {
  if (!draft.desired) return [];
  const { spec, options, dependsOn = [], triggers = [] } = draft.desired.manifest;
  const { graph } = draft;
  const links = [spec, ...overriddenDevices(options?.deviceOverrides)].flatMap((part) => graph.linksIn(draft, part));
  const sources = inputsOf([spec, (options ?? null) as Value]).flatMap((input) => {
    const source = input.$token === "attribute" && context.sourceOf(input);
    return source && counts(source, input) ? source : [];
  });
  const at = (paths: readonly string[]): Draft[] => paths.flatMap((path) => context.desired.get(path) ?? []);
  const named = [...at(dependsOn).filter((need) => counts(need, "dependsOn")), ...at(triggers)];
  return [...new Set([...targetsOf(links), ...sources, ...named])].filter((need) => need !== draft);
}

/** An override does not say what type of device it is for, so it counts as either of those that refer to something. */
function overriddenDevices(overrides: object | undefined): Spec[] {
  return Object.entries(overrides ?? {}).flatMap(([name, keys]) =>
    ["nic", "disk"].map((type) => ({ devices: { [name]: { ...keys, type } } })),
  );
}

/** What is planned and applied before a desired resource: what it needs, and what it uses until then. */
export function predecessorsOf(draft: Draft, needs: Needs): Draft[] {
  const used = targetsOf(draft.graph.links(draft, "before")).filter(({ after, desired }) => after || desired);
  return [...(needs.get(draft) ?? []), ...used];
}

/** Marks the drafts that the plan may change. */
export function select(context: PlanContext, needs: Needs): void {
  const { stacks, options, paths, leftOut, restarts, removal } = context.request;
  const names = new Set(stacks.filter(({ selected }) => selected).map(({ manifest }) => manifest.name));
  const eligible = new Set(
    context.resources.filter((draft) =>
      draft.desired ? names.has(draft.desired.stack) : context.ownerOf(draft)?.selected,
    ),
  );
  const known = [...eligible].map((draft) => constructPathOf(draft) ?? "");
  context.problems.push(
    ...unmatched("--only", options.only, known, withDescendants),
    ...unmatched("--replace", options.replace, known, pathMatcher),
  );
  // An unused --restart is no error, since CI may always pass it. The notice reveals a typing error.
  if (known.length > 0) context.notices.push(...unmatched("--restart", options.restart, known, pathMatcher));

  const instances = restarts ? [...eligible].filter(({ desired, kind }) => desired && kind.power) : [];
  const instancePaths = instances.map((draft) => constructPathOf(draft) ?? "");
  context.problems.push(...unmatched("restart", restarts, instancePaths, withDescendants, "instance"));

  const globs = restarts ?? options.only;
  const isNamed: Matcher | undefined = paths ? (path) => paths.has(path) : globs && withDescendants(globs);
  let selected: Iterable<Draft> = eligible;
  if (isNamed) {
    const next = (draft: Draft): Draft[] =>
      [
        ...(restarts ? [] : (needs.get(draft) ?? [])),
        ...neededForTurn(draft),
        ...(removal ? goingWith(draft) : []),
      ].filter((each) => eligible.has(each));
    const named = (restarts ? instances : [...eligible]).filter((draft) => isNamed(constructPathOf(draft) ?? ""));
    const needed = closureOf(named, next);
    // An instance that an earlier deploy left unhealthy is selected too, so that it holds up the turns of others.
    const rollouts = new Set([undefined, ...[...needed].map(rolloutOf)]);
    const unhealthy =
      named.length > 0
        ? [...eligible].filter(
            (it) => (isLeftDown(it) || (rolloutOf(it) && hasPendingCheck(it))) && rollouts.has(rolloutOf(it)),
          )
        : [];
    selected = closureOf([...needed, ...unhealthy], next);
  }
  for (const draft of selected) draft.selected = true;
  if (!leftOut) return;
  for (const draft of eligible) {
    draft.selected ||= !leftOut.has(constructPathOf(draft) ?? "") && context.missingSecretsOf(draft).length === 0;
  }
}

/** What lives in a resource cannot stay without it, wherever in the code it was declared. */
const goingWith = (draft: Draft): readonly Draft[] => contentsOf(draft) as readonly Draft[];

const rolloutOf = ({ desired }: Draft): unknown => desired?.membership?.rollout;

/** The deployed checks in an instance. */
function checksOf(draft: Draft): Draft[] {
  const contents = draft.kind.power ? (contentsOf(draft) as Draft[]) : [];
  return contents.filter(({ kind, desired, live }) => kind.review?.rerunAfter && desired && live);
}

/** Whichever part of a member is selected, its instances take the turn together, and their checks run. */
function neededForTurn(draft: Draft): Draft[] {
  return draft.kind.power ? [...(instancesOfMember(draft) as Draft[]), ...checksOf(draft)] : [];
}

/** Whether a running instance has a check that has failed, or has yet to run after a change. */
export function hasPendingCheck(instance: Draft): boolean {
  return isRunning(instance) && checksOf(instance).some(({ live }) => live?.marker?.unfinished?.run);
}

/** Whether a deploy took an instance out of service, and has not brought it back. */
export function isLeftDown({ desired, live }: Draft): boolean {
  const { unfinished, turn = "new" } = live?.marker ?? {};
  return desired !== undefined && (unfinished?.boot === "again" || turn !== "new");
}

/** Matches the paths that a glob matches, and all below them. */
export function withDescendants(globs: readonly string[]): Matcher {
  const matches = pathMatcher(globs);
  return (path) => enclosingPaths(path).some((each) => matches(each));
}

function unmatched(
  flag: string,
  globs: readonly string[] = [],
  paths: readonly string[],
  matcherOf: (globs: readonly string[]) => Matcher,
  noun = "resource",
): Problem[] {
  return globs
    .filter((glob) => !paths.some(matcherOf([glob])))
    .map((glob) => {
      const enclosing = [...new Set(paths.flatMap((path) => enclosingPaths(path)))].filter(
        (path) => matcherOf === withDescendants || paths.includes(path),
      );
      const endOf = (path: string): string => path.split("/").slice(-glob.split("/").length).join("/");
      const meant = closestTo(glob, enclosing.map(endOf));
      const example = enclosing.find((path) => endOf(path) === meant) ?? paths[0];
      return {
        message: `${flag} ${glob} matches no ${noun}.`,
        mend: `Give a construct path, which starts with the stack's name${example ? `, such as ${example}` : ""}.`,
      };
    });
}
