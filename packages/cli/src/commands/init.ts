import { lstatSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import type { Command } from "commander";
import { appTemplate } from "../init/app.js";
import { appNameFor } from "../init/app-name.js";
import { LIBRARY } from "../init/library.js";
import { packSelf, TARBALL } from "../init/own-tarball.js";
import { PackageFile } from "../init/package-json.js";
import type { Template } from "../init/template.js";
import { paragraphs, renderJson, section } from "../render/text.js";
import { stdout } from "../terminal.js";

interface InitOptions {
  readonly library?: boolean;
  readonly json?: boolean;
}

interface InitResult {
  readonly created: string[];
  readonly updated: string[];
  readonly kept: string[];
}

export function define(command: Command): void {
  command
    .description("start an app in this folder; overwrites nothing")
    .option("--library", "start a construct library instead")
    .option("--json", "print the result as JSON")
    .action(({ library, json }: InitOptions) => {
      const template = library ? LIBRARY : appTemplate(appNameFor("."));
      const result = init(template);
      if (json) return stdout.write(renderJson(result));
      const lists = { Created: result.created, "Added to": result.updated, Kept: result.kept, Next: template.next };
      const sections = Object.entries(lists).map(([heading, items]) =>
        section(
          heading,
          items.map((item) => [item]),
        ),
      );
      stdout.print(paragraphs(sections));
    });
}

function init(template: Template): InitResult {
  const packageFile = new PackageFile(process.cwd());
  const files = new Map<string, string | Uint8Array>();
  const kept: string[] = [];
  for (const group of template.groups) {
    const entries = Object.entries(group);
    const present = entries.map(([path]) => path).filter(exists);
    kept.push(...present);
    if (present[0] === entries[0]?.[0]) continue;
    for (const [path, content] of entries) if (!present.includes(path)) files.set(path, content);
  }
  for (const [name, wanted] of packageFile.scriptsKeptFrom(template)) {
    kept.push(`the script "${name}" (a new one would be: ${wanted})`);
  }

  const vendored = `vendor/${TARBALL}`;
  const lxdcdk = packageFile.specifierOf("lxdcdk");
  if (!lxdcdk && !exists(vendored)) files.set(vendored, packSelf());
  const packageText = packageFile.completedWith(template, lxdcdk ?? `file:${vendored}`);
  const isNew = !exists("package.json");

  for (const [path, content] of files) write(path, content, "wx");
  if (packageText) write("package.json", packageText, "w");
  return {
    created: [...files.keys(), ...(isNew ? ["package.json"] : [])],
    updated: packageText && !isNew ? ["package.json"] : [],
    kept,
  };
}

/** A link that leads nowhere is there too. */
function exists(path: string): boolean {
  return inFolder(path, () => lstatSync(path, { throwIfNoEntry: false }) !== undefined);
}

function write(path: string, content: string | Uint8Array, flag: "w" | "wx"): void {
  inFolder(path, () => {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content, { flag });
  });
}

function inFolder<Result>(path: string, work: () => Result): Result {
  try {
    return work();
  } catch (cause) {
    throw new LxdcdkError(`Cannot make ${path}: ${(cause as Error).message}.`, { cause });
  }
}
