import type { Problem } from "@lxdcdk/core/manifest";
import { type Matcher, pathMatcher } from "@lxdcdk/core/manifest";
import { constructPathOf, type Draft } from "../kinds/draft.js";
import { closureOf } from "../model/collections.js";
import type { Cast } from "./cast.js";
import type { Needs } from "./needs.js";

/** Marks the drafts that the plan may change. */
export function select(cast: Cast, needs: Needs): void {
  const { stacks, options, paths, leftOut } = cast.request;
  const names = new Set(stacks.filter(({ selected }) => selected).map(({ manifest }) => manifest.name));
  const eligible = new Set(
    cast.drafts.filter((draft) => (draft.declared ? names.has(draft.declared.stack) : cast.ownerOf(draft)?.selected)),
  );
  const known = [...eligible].map((draft) => constructPathOf(draft) ?? "");
  cast.problems.push(
    ...unmatched("--only", options.only, known, withDescendants),
    ...unmatched("--replace", options.replace, known, pathMatcher),
  );
  // A job may grant restarts that it has no use for today, but a typing error would leave one pending in silence.
  if (known.length > 0) cast.notices.push(...unmatched("--restart", options.restart, known, pathMatcher));

  const isNamed: Matcher | undefined = paths
    ? (path) => paths.has(path)
    : options.only && withDescendants(options.only);
  let selected: Iterable<Draft> = eligible;
  if (isNamed) {
    const named = [...eligible].filter((draft) => isNamed(constructPathOf(draft) ?? ""));
    // No selection gets around an instance that an earlier deploy left unhealthy.
    const gates = named.length > 0 ? [...eligible].filter(isLeftDown) : [];
    selected = closureOf([...named, ...gates], (draft) => needs.get(draft)?.filter((need) => eligible.has(need)) ?? []);
  }
  for (const draft of selected) draft.selected = true;
  if (!leftOut) return;
  for (const draft of eligible) {
    draft.selected ||= !leftOut.has(constructPathOf(draft) ?? "") && cast.missingSecretsOf(draft).length === 0;
  }
}

/** It was serving when a deploy took it down, and has not been seen healthy since. */
export function isLeftDown({ declared, live }: Draft): boolean {
  return declared !== undefined && live?.marker?.unfinished?.boot === "again";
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
