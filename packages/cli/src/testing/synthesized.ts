import type { Manifest, Problem, ResourceManifest } from "@lxdcdk/core/manifest";
import { count } from "../render/text.js";
import { renderYaml } from "../render/yaml.js";
import { fail } from "./failure.js";
import { checkPattern, type Mismatch, mismatches, type ResourcePattern, show } from "./match.js";
import { compareWithSnapshot, pathOf } from "./snapshot.js";

const NEAREST = 3;
const LISTED = 20;

/** What an app comes to, with assertions that work under any test runner. */
export class Synthesized {
  constructor(
    /** What `lxdcdk synth` would write. */
    readonly manifest: Manifest,
    /** What `lxdcdk synth` would warn of. */
    readonly warnings: readonly Problem[] = [],
  ) {}

  /** The resources that match, from all stacks, in the order of their paths. */
  find(pattern: ResourcePattern = {}): ResourceManifest[] {
    checkPattern(pattern);
    return this.#resources().filter((resource) => mismatches(pattern, resource).length === 0);
  }

  /** Fails unless some resource matches, and returns the first that does. */
  assertHas(pattern: ResourcePattern): ResourceManifest {
    const [first] = this.find(pattern);
    return first ?? fail(this.assertHas, [`No resource matches ${show(pattern)}.`, ...this.#nearest(pattern)]);
  }

  /** Fails unless exactly this many resources match. */
  assertCount(pattern: ResourcePattern, expected: number): void {
    const found = this.find(pattern);
    if (found.length === expected) return;
    fail(this.assertCount, [
      `Expected ${count(expected, "resource")} to match ${show(pattern)}, but found ${found.length}.`,
      ...found.slice(0, LISTED).map(({ path }) => `  ${path}`),
      ...(found.length > LISTED ? [`  and ${found.length - LISTED} more`] : []),
      ...(found.length < expected ? this.#nearest(pattern) : []),
    ]);
  }

  /**
   * Fails with a diff unless the manifest is the one in this file. A missing file is written, except where `CI` is set.
   * `UPDATE_SNAPSHOTS=1` writes it in any case.
   */
  assertSnapshot(file: string | URL): void {
    const differences = compareWithSnapshot(this.manifest, pathOf(file));
    if (differences.length > 0) fail(this.assertSnapshot, differences);
  }

  /** The manifest as `lxdcdk synth` prints it, for a test runner's own snapshots. */
  toYaml(): string {
    return renderYaml(this.manifest);
  }

  #resources(): ResourceManifest[] {
    return this.manifest.stacks.flatMap(({ resources }) => resources);
  }

  #nearest(pattern: ResourcePattern): string[] {
    const others = this.#resources()
      .map((resource) => ({ path: resource.path, found: mismatches(pattern, resource) }))
      .filter(({ found }) => found.length > 0)
      .sort((a, b) => distance(a.found) - distance(b.found));
    const lines = others
      .slice(0, NEAREST)
      .flatMap(({ path, found }) => [
        `  ${path}`,
        ...found.map(
          ({ field, expected, actual }) => `    ${field}: expected ${show(expected)}, found ${show(actual)}`,
        ),
      ]);
    return lines.length > 0 ? ["The nearest that do not match:", ...lines] : [];
  }
}

/** Another kind is further off than any number of wrong values, and another name further than a few. */
function distance(found: readonly Mismatch[]): number {
  const weights: Readonly<Record<string, number>> = { kind: 1000, name: 10, path: 10 };
  return found.reduce((sum, { field, actual }) => sum + (weights[field] ?? (actual === undefined ? 2 : 1)), 0);
}
