import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { canonicalManifest, LxdcdkError, type Manifest, parseManifest } from "@lxdcdk/core/manifest";
import { structuredPatch } from "diff";
import { parse } from "yaml";
import { renderYaml } from "../render/yaml.js";

const HOW_TO_UPDATE = "run the tests with UPDATE_SNAPSHOTS=1.";

export function pathOf(file: string | URL): string {
  return typeof file === "string" ? file : fileURLToPath(file);
}

/** Reads what `lxdcdk synth` printed or wrote. JSON is YAML too. */
export function readManifest(file: string): Manifest {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
    return canonicalManifest(parseManifest(JSON.stringify(parse(text.replaceAll("\r\n", "\n")))));
  } catch (cause) {
    throw new LxdcdkError(`Cannot read the snapshot ${file}: ${(cause as Error).message}`, { cause });
  }
}

/** Says how a manifest differs from its snapshot, unless the snapshot is to be written. No lines: it does not. */
export function compareWithSnapshot(manifest: Manifest, file: string): string[] {
  const current = renderYaml(manifest);
  const isMissing = !existsSync(file);
  if (process.env.UPDATE_SNAPSHOTS === "1" || (isMissing && !process.env.CI)) {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, current);
    return [];
  }
  if (isMissing) return [`There is no snapshot ${file}, and CI writes none. To make it, ${HOW_TO_UPDATE}`];
  // Written again, so that comments, line ends and a formatter's quotes do not count.
  const { hunks } = structuredPatch("", "", renderYaml(readManifest(file)), current);
  if (hunks.length === 0) return [];
  return [
    `The app differs from ${file}:`,
    ...hunks.flatMap(({ oldStart, lines }) => [`@@ line ${oldStart}`, ...lines]),
    `If that is meant, ${HOW_TO_UPDATE}`,
  ];
}
