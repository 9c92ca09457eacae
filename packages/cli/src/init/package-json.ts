import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import rootPackage from "../../../../package.json" with { type: "json" };
import type { PackageJson, Template } from "./template.js";

const SECTIONS = ["scripts", "dependencies", "devDependencies", "peerDependencies"] as const;

const TOOLS = {
  "@types/node": rootPackage.devDependencies["@types/node"],
  tsx: rootPackage.dependencies.tsx,
  typescript: rootPackage.devDependencies.typescript,
};

/** A folder's package.json, which need not exist yet. */
export class PackageFile {
  readonly path: string;
  readonly #text: string;
  readonly #data: PackageJson;

  constructor(private readonly folder: string) {
    this.path = join(folder, "package.json");
    try {
      this.#text = existsSync(this.path)
        ? new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(this.path))
        : "{}";
      this.#data = JSON.parse(this.#text);
      if (!isObject(this.#data)) throw new Error("it is not an object");
      const broken = SECTIONS.find((section) => !isObject(this.#data[section] ?? {}));
      if (broken) throw new Error(`its "${broken}" is not an object`);
    } catch (cause) {
      const message = `Cannot read package.json: ${(cause as Error).message}.`;
      throw new LxdcdkError({ message, mend: "Mend it, and run `lxdcdk init` again." }, { cause });
    }
  }

  /** Where a package is installed from. */
  specifierOf(name: string): string | undefined {
    return this.#data.dependencies?.[name] ?? this.#data.devDependencies?.[name];
  }

  /** The scripts that the file has already, with another command. */
  scriptsKeptFrom({ packageJson }: Template): [name: string, wanted: string][] {
    const own = this.#ownScripts();
    return Object.entries(packageJson.scripts ?? {}).filter(([name, command]) => (own[name] ?? command) !== command);
  }

  /** Adds what the file lacks, and keeps its indentation and line ends. Gives `undefined` if it lacks nothing. */
  completedWith(template: Template, lxdcdk: string): string | undefined {
    const defaults: PackageJson = { name: packageName(this.folder), type: this.#moduleType(), ...template.packageJson };
    const data: Record<string, unknown> = { ...this.#data };
    for (const [field, value] of Object.entries(defaults)) data[field] ??= value;
    data.scripts = { ...this.#ownScripts(), ...defaults.scripts, ...this.#ownScripts() };
    if (defaults.peerDependencies)
      data.peerDependencies = { ...defaults.peerDependencies, ...this.#data.peerDependencies };

    const sections = {
      dependencies: { ...this.#data.dependencies },
      devDependencies: { ...this.#data.devDependencies },
    };
    for (const [name, range] of Object.entries(TOOLS))
      if (!this.specifierOf(name)) sections.devDependencies[name] = range;
    for (const [name, range] of Object.entries({ ...rootPackage.peerDependencies, lxdcdk })) {
      // A library that depended on one would bring a second copy into every app.
      const moves = template.framework === "devDependencies";
      if (moves) delete sections.dependencies[name];
      if (moves || !this.specifierOf(name)) sections[template.framework][name] = this.specifierOf(name) ?? range;
    }
    for (const [name, section] of Object.entries(sections)) {
      data[name] = Object.keys(section).length > 0 ? section : undefined;
    }

    if (JSON.stringify(data) === JSON.stringify(this.#data)) return undefined;
    const text = `${JSON.stringify(data, undefined, /^[ \t]+(?=")/m.exec(this.#text)?.[0] ?? 2)}\n`;
    return this.#text.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text;
  }

  /** Without the test script of `npm init`, which only fails. */
  #ownScripts(): Record<string, string> {
    const scripts = { ...this.#data.scripts };
    if (String(scripts.test).includes("Error: no test specified")) delete scripts.test;
    return scripts;
  }

  /** Setting it would change what JavaScript that is already here means. */
  #moduleType(): string | undefined {
    const isJavaScript = (name: string): boolean => name.endsWith(".js");
    const inUse = this.#data.main !== undefined || this.#data.bin !== undefined;
    return inUse || readdirSync(this.folder).some(isJavaScript) ? undefined : "module";
  }
}

function isObject(value: unknown): boolean {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The folder's name, as far as npm allows it. */
function packageName(folder: string): string {
  const words =
    basename(folder)
      .toLowerCase()
      .match(/[a-z\d]+/g) ?? [];
  const name = words.join("-").slice(0, 214);
  return ["", "lxdcdk", "constructs"].includes(name) ? "infrastructure" : name;
}
