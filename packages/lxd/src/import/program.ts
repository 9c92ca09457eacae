import type { Problem } from "@lxdcdk/core/manifest";
import type { Draft } from "../kinds/draft.js";
import { labelOf } from "../model/fields.js";
import type { Chosen } from "./choose.js";
import { credentialsAmong, credentialsIn, type Span } from "./credentials.js";
import type { ImageRemotes } from "./form.js";
import { idsOf, Names, nameOf, variableFor, wordsIn } from "./names.js";
import { Reader, type Surroundings } from "./reader.js";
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
export class Program {
  readonly #imports = new Set(["App", "Stack"]);
  readonly #statements = new Map<Draft, Statement>();
  /** Only what is referred to has a variable. */
  readonly #variables = new Map<Draft, string>();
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
    const drafts = chosen.map(({ draft }) => draft);
    this.#credentials = [...new Set(chosen.flatMap(({ fields }) => credentialsAmong(fields)))];
    const ids = idsOf(drafts, this.stack.home);
    for (const each of chosen) this.#declare(each, ids.get(each.draft) ?? "");
    return { source: this.#source(), resources: this.#resources, secrets: this.#secrets, notices: this.#notices };
  }

  #declare({ draft, form, fields }: Chosen, id: string): void {
    const { kind, project = null, name } = draft.address;
    const path = `${this.stack.name}/${id}`;
    const surroundings = this.#surroundings(id, path);
    const reader = new Reader(draft, fields, surroundings);
    const { config, ...typed } = form.props(reader);
    // A construct is in the project of its parent.
    const parent = draft.scene.parentOf(draft);
    const isPlaced = project === null || project === this.stack.home || (parent && this.#statements.has(parent));
    const props = {
      name: form.nameless || nameOf(draft) === id ? undefined : nameOf(draft),
      project: isPlaced ? undefined : reader.ref("project", project),
      description: reader.field("description"),
      ...typed,
      config: unlessEmpty({ ...(config as Props), ...reader.config.rest() }),
      memberConfig: unlessEmpty(Object.fromEntries([...reader.members].map(([member, keys]) => [member, keys.rest()]))),
    };
    for (const field of reader.left.keys()) {
      const message = "The construct has no way to say this value, so the code leaves it as it is.";
      surroundings.notice({ field: labelOf(field), message, mend: "To manage it, use addOverride." });
    }
    const construct = typeof form.construct === "string" ? form.construct : form.construct(draft);
    this.#imports.add(construct);
    this.#statements.set(draft, { construct, scope: "stack", id, props: unlessEmpty(props) });
    this.#resources.push({ path, kind, project, name });
  }

  #surroundings(id: string, path: string): Surroundings {
    const call: Surroundings["call"] = (subject, method, ...values) => {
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
      notice: (remark) => this.#notices.push({ path, ...remark }),
      variableOf: (draft) => this.#variableOf(draft),
      conceal: (field, key, value) =>
        concealed(value, credentialsIn(key, value, this.#credentials), (isPart) => placeholder(field, key, isPart)),
    };
  }

  #variableOf(draft: Draft | undefined): Code | undefined {
    const statement = draft && this.#statements.get(draft);
    if (!statement) return undefined;
    const variable = this.#variables.get(draft) ?? this.#variableNames.claim(variableFor(draft, statement.id));
    this.#variables.set(draft, variable);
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
    for (const [draft, statement] of this.#statements) {
      const text = lineOf(statement, this.#variables.get(draft));
      const group = text.trimEnd().includes("\n") ? undefined : draft.kind.name;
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
