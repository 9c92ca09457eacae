import { inputsOf, type Matcher, type Problem, pathMatcher, type Spec, type Value } from "@lxdcdk/core/manifest";
import { closureOf } from "../model/collections.js";
import { constructPathOf, targetsOf } from "../provider/resource.js";
import type { PlanContext } from "./context.js";
import type { Draft } from "./draft.js";

/** What each desired resource depends on, by the values in the manifest. */
export type Needs = ReadonlyMap<Draft, readonly Draft[]>;

export function desiredNeeds(context: PlanContext): Needs {
  return new Map([...context.desired.values()].map((draft) => [draft, needsOf(context, draft)]));
}

function needsOf(context: PlanContext, draft: Draft): Draft[] {
  if (!draft.desired) return [];
  const { spec, options, dependsOn = [], triggers = [] } = draft.desired.manifest;
  const { graph } = draft;
  const links = [spec, ...overriddenDevices(options?.deviceOverrides)].flatMap((part) => graph.linksIn(draft, part));
  const sources = inputsOf([spec, (options ?? null) as Value]).flatMap(
    (input) => (input.$token === "attribute" && context.sourceOf(input)) || [],
  );
  const named = [...dependsOn, ...triggers].flatMap((path) => context.desired.get(path) ?? []);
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
  const { stacks, options, paths, leftOut } = context.request;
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

  const isNamed: Matcher | undefined = paths
    ? (path) => paths.has(path)
    : options.only && withDescendants(options.only);
  let selected: Iterable<Draft> = eligible;
  if (isNamed) {
    const named = [...eligible].filter((draft) => isNamed(constructPathOf(draft) ?? ""));
    // An instance that an earlier deploy left unhealthy is always selected, so that it holds up further restarts.
    const unhealthy = named.length > 0 ? [...eligible].filter(isAwaitingHealth) : [];
    selected = closureOf(
      [...named, ...unhealthy],
      (draft) => needs.get(draft)?.filter((need) => eligible.has(need)) ?? [],
    );
  }
  for (const draft of selected) draft.selected = true;
  if (!leftOut) return;
  for (const draft of eligible) {
    draft.selected ||= !leftOut.has(constructPathOf(draft) ?? "") && context.missingSecretsOf(draft).length === 0;
  }
}

/** Whether an instance was serving when a deploy took it down, and has not been seen healthy since. */
export function isAwaitingHealth({ desired, live }: Draft): boolean {
  return desired !== undefined && live?.marker?.unfinished?.boot === "again";
}

function withDescendants(globs: readonly string[]): Matcher {
  const matches = pathMatcher(globs);
  return (path) => path.split("/").some((_id, depth, ids) => matches(ids.slice(0, depth + 1).join("/")));
}

function unmatched(
  flag: string,
  globs: readonly string[] = [],
  paths: readonly string[],
  matcherOf: (globs: readonly string[]) => Matcher,
): Problem[] {
  return globs
    .filter((glob) => !paths.some(matcherOf([glob])))
    .map((glob) => {
      const example = paths.find((path) => path.endsWith(`/${glob}`)) ?? paths[0];
      return {
        message: `${flag} ${glob} matches no resource.`,
        mend: `Give a construct path, which starts with the stack's name${example ? `, such as ${example}` : ""}.`,
      };
    });
}
