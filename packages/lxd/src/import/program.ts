import type { Problem } from "@lxdcdk/core/manifest";
import { labelOf } from "../model/fields.js";
import { SECRET } from "../model/marker.js";
import type { Resource } from "../provider/resource.js";
import type { Chosen } from "./choose.js";
import { credentialsAmong, credentialsIn, type Span } from "./credentials.js";
import { catalogProps } from "./form.js";
import { idsOf, Names, nameOf, variableFor, wordsIn } from "./names.js";
import { type ImageRemotes, Reader, type Writer } from "./reader.js";
import { Code, type Expression, type Props, print, quoted, template, unlessEmpty } from "./syntax.js";
import type { ImportedApp, ImportedResource, ImportedSecret } from "./types.js";

export interface StackSettings {
  readonly appName?: string;
  readonly name: string;
  /** The project of every resource that names none. */
  readonly home: string;
  readonly props: Props;
}

/** One `new` expression. */
interface Statement {
  readonly construct: string;
  readonly scope: string;
  readonly id: string;
  readonly props: Props | undefined;
}

/** Writes the app, from top to bottom. */
export class AppWriter {
  readonly #imports = new Set(["App", "Stack"]);
  readonly #statements = new Map<Resource, Statement>();
  /** Only what is referred to has a variable. */
  readonly #variables = new Map<Resource, string>();
  readonly #variableNames = new Names("_");
  readonly #secretNames = new Names("_");
  readonly #resources: ImportedResource[] = [];
  readonly #secrets: ImportedSecret[] = [];
  readonly #notices: Problem[] = [];
  #credentials: readonly string[] = [];

  constructor(
    private readonly stack: StackSettings,
    private readonly remotes: ImageRemotes,
  ) {}

  write(chosen: readonly Chosen[]): ImportedApp {
    const resources = chosen.map(({ resource }) => resource);
    this.#credentials = [...new Set(chosen.flatMap(({ fields }) => credentialsAmong(fields)))];
    const ids = idsOf(resources, this.stack.home);
    for (const each of chosen) this.#declare(each, ids.get(each.resource) ?? "");
    return { source: this.#source(), resources: this.#resources, secrets: this.#secrets, notices: this.#notices };
  }

  /** Only the statements, each under its construct path. They name what they refer to, since its variable is not known. */
  writeOwned(chosen: readonly Chosen[]): ImportedApp {
    const secrets = chosen.flatMap(({ resource: { marker }, fields }) =>
      [...fields].flatMap(([id, value]) => (marker?.declared[id] === SECRET ? String(value) : [])),
    );
    this.#credentials = [...new Set([...secrets, ...chosen.flatMap(({ fields }) => credentialsAmong(fields))])];
    const statements = chosen.map((each) => {
      const { path = "" } = each.resource.marker ?? {};
      const [, ...ids] = path.split("/");
      const statement = this.#declare(each, ids.at(-1) ?? "", path, ids.join("-"));
      this.#statements.clear();
      const comment = `// ${quoted(path).slice(1, -1)}\n`;
      return comment + lineOf({ ...statement, scope: ids.length > 1 ? "scope" : "stack" }, undefined);
    });
    return {
      source: statements.join("\n"),
      resources: this.#resources,
      secrets: this.#secrets,
      notices: this.#notices,
    };
  }

  #declare(
    { resource, form, fields }: Chosen,
    id: string,
    path = `${this.stack.name}/${id}`,
    defaultName = id,
  ): Statement {
    const { kind, project = null, name } = resource.address;
    const writer = this.#writer(id, path);
    const reader = new Reader(resource, fields, writer);
    const { config, ...typed } = (form.props ?? catalogProps)(reader);
    // A construct is in the project of its parent.
    const parent = resource.graph.parentOf(resource);
    const isPlaced =
      project === null ||
      project === this.stack.home ||
      (parent && (this.#statements.has(parent) || !resource.kind.api));
    const props = {
      name:
        form.nameless || resource.kind.facts.nameProperty || nameOf(resource) === defaultName
          ? undefined
          : nameOf(resource),
      project: isPlaced ? undefined : reader.ref("project", project),
      description: reader.field("description"),
      ...typed,
      config: unlessEmpty({ ...(config as Props), ...reader.config.rest() }),
      memberConfig: unlessEmpty(Object.fromEntries([...reader.members].map(([member, keys]) => [member, keys.rest()]))),
    };
    for (const field of reader.left.keys()) {
      const message = "The construct has no way to say this value, so the code leaves it as it is.";
      writer.notice({ field: labelOf(field), message, mend: "To manage it, use addOverride." });
    }
    const construct = form.construct?.(resource) ?? resource.kind.facts.construct;
    this.#imports.add(construct);
    const statement = { construct, scope: "stack", id, props: unlessEmpty(props) };
    this.#statements.set(resource, statement);
    this.#resources.push({ path, kind, project, name });
    return statement;
  }

  #writer(id: string, path: string): Writer {
    const call: Writer["call"] = (subject, method, ...values) => {
      this.#imports.add(subject);
      return new Code(`${subject}.${method}(${values.map((value) => print(value)).join(", ")})`);
    };
    const placeholder = (field: string, key: string, isPart: boolean): Code => {
      const words = [...new Set(wordsIn(`${id} ${key.replace(/^(environment|user|cloud-init)\./, "")}`))];
      const variable = this.#secretNames.claim(
        words
          .join("_")
          .toUpperCase()
          .replace(/^(?=\d|$)/, "SECRET_"),
      );
      this.#secrets.push({ variable, path, field, isPart });
      return call("Secret", "fromEnv", variable);
    };
    return {
      remotes: this.remotes,
      call,
      notice: (diagnostic) => this.#notices.push({ path, ...diagnostic }),
      variableOf: (resource) => this.#variableOf(resource),
      conceal: (field, key, value) =>
        concealed(value, credentialsIn(key, value, this.#credentials), (isPart) => placeholder(field, key, isPart)),
    };
  }

  #variableOf(resource: Resource | undefined): Code | undefined {
    const statement = resource && this.#statements.get(resource);
    if (!statement) return undefined;
    const variable = this.#variables.get(resource) ?? this.#variableNames.claim(variableFor(resource, statement.id));
    this.#variables.set(resource, variable);
    return new Code(variable);
  }

  #source(): string {
    const { appName, name, props } = this.stack;
    const imports = Object.fromEntries([...this.#imports].sort().map((each) => [each, new Code(each)]));
    let source = `import ${print(imports, 'import  from "lxdcdk";'.length)} from "lxdcdk";\n\n`;
    source += `const app = new App(${appName === undefined ? "" : `{ name: ${quoted(appName)} }`});\n`;
    source += lineOf({ construct: "Stack", scope: "app", id: name, props: unlessEmpty(props) }, "stack");
    // Short statements of one kind stand together.
    let previous: string | undefined;
    for (const [resource, statement] of this.#statements) {
      const text = lineOf(statement, this.#variables.get(resource));
      const group = text.trimEnd().includes("\n") ? undefined : resource.kind.name;
      source += group !== undefined && group === previous ? text : `\n${text}`;
      previous = group;
    }
    return `${source}\napp.synth();\n`;
  }
}

function lineOf({ construct, scope, id, props }: Statement, variable: string | undefined): string {
  const start = `${variable ? `const ${variable} = ` : ""}new ${construct}(${scope}, ${quoted(id)}`;
  return `${start}${props ? `, ${print(props, start.length + ", );".length)}` : ""});\n`;
}

/** A value with a placeholder for each credential in it, or `undefined` if it has none. */
function concealed(
  value: string,
  spans: readonly Span[],
  placeholder: (isPart: boolean) => Code,
): Expression | undefined {
  if (spans.length === 0) return undefined;
  const parts = spans.flatMap(([start, end], index) => [
    value.slice(spans[index - 1]?.[1] ?? 0, start),
    placeholder(end - start < value.trimEnd().length),
  ]);
  const filled = [...parts, value.slice(spans.at(-1)?.[1])].filter((part) => part !== "");
  return filled.length === 1 ? filled[0] : template(filled);
}
