import { CATALOG, type KindFacts } from "@lxdcdk/core/catalog";
import { apiFieldsOf } from "../../packages/core/src/constructs/api-fields.js";
import { type Export, exportsOf, type Member } from "./declarations.js";

const INTRODUCTION = `# API reference

<!-- Generated from the doc comments by \`npm run reference\`. -->

Every construct takes \`(scope, id, props)\`. [Constructs](constructs.md) explains names, references, deploy-time values and
overrides. Each example on this page imports what it uses from \`lxdcdk\`, and continues this app:

\`\`\`ts
const app = new App();
const stack = new Stack(app, "shop");
const network = new Network(stack, "shopbr0", { ipv4: { address: "10.150.19.1/24", nat: true } });
const volume = new Volume(stack, "data", { pool: "default" });
const web = new Container(stack, "web", { image: "images:debian/12/cloud" });
\`\`\``;

/** Each kind narrows the types of these members, which the entry of `Resource` describes. */
const ON_EVERY_RESOURCE = ["is", "kind"];

/** The text of docs/reference/api.md. */
export function apiReference(repository: string): string {
  const entries = ["packages/core/src/index.ts", "packages/cli/src/testing/index.ts"];
  const [main = [], testing = []] = exportsOf(repository, entries).map((all) => all.sort(byName));
  const page = new Page([...main, ...testing]);
  const constructs = main.filter(({ isConstruct }) => isConstruct);
  const isProps = ({ name }: Export): boolean => constructs.some((each) => name === `${each.name}Props`);
  const sections = {
    Constructs: constructs,
    "Other classes and functions": main.filter(({ form, isConstruct }) => !isConstruct && /class|value/.test(form)),
    Types: main.filter((each) => /interface|type/.test(each.form) && !isProps(each)),
    "`lxdcdk/testing`": testing.filter(({ name }) => !main.some((each) => each.name === name)),
  };
  const parts = Object.entries(sections).flatMap(([title, all]) => [
    `## ${title}`,
    all.map(({ name }) => page.link(name)).join(", "),
    ...all.flatMap((each) => page.entry(each)),
  ]);
  return `${[INTRODUCTION, ...parts].filter(Boolean).join("\n\n")}\n`;
}

const byName = (one: Export, other: Export): number => one.name.localeCompare(other.name, "en");
const code = (text: string): string => `\`${text}\``;
const block = (text: string): string => `\`\`\`ts\n${text}\n\`\`\``;

function table(header: readonly string[], rows: readonly string[][]): string {
  const line = (cells: readonly string[]): string =>
    `| ${cells.map((cell) => cell.replace(/\s+/g, " ").replaceAll("|", "\\|")).join(" | ")} |`;
  return rows.length === 0 ? "" : [header, header.map(() => "---"), ...rows].map(line).join("\n");
}

class Page {
  readonly #exports: ReadonlyMap<string, Export>;

  constructor(all: readonly Export[]) {
    this.#exports = new Map(all.map((each) => [each.name, each]));
  }

  /** A construct's props are described with the construct. */
  link(name: string): string {
    const construct = this.#exports.get(name.replace(/Props$/, ""));
    return `[${name}](#${(construct?.isConstruct ? construct.name : name).toLowerCase()})`;
  }

  entry(subject: Export): string[] {
    const { name, text, tags, type, form, isConstruct } = subject;
    const props = isConstruct ? this.#exports.get(`${name}Props`) : form === "interface" ? subject : undefined;
    return [
      `### ${name}`,
      text,
      type && code(type.startsWith("(") ? `${name}${type}` : type),
      tags.example ? block(tags.example.trim()) : "",
      ...(props ? this.#properties(props) : []),
      ...(form === "interface" ? [] : this.#members(subject)),
      props ? overrideFieldsOf(name, props) : "",
    ];
  }

  #properties(subject: Export): string[] {
    const { own, others } = this.#split(subject);
    const rows = own.map(({ name, type, text, tags, isOptional }) => [
      code(name),
      this.#typeWithLinks(type),
      text,
      isOptional ? (tags.default ?? "none") : "required",
    ]);
    return [table(["Property", "Type", "Meaning", "Default"], rows), others && `Inherited properties: ${others}.`];
  }

  #members(subject: Export): string[] {
    const { own, others } = this.#split(subject);
    const isResource = subject.members.some(({ owner }) => owner === "Resource") && subject.name !== "Resource";
    const rows = own
      .filter(({ name }) => !(isResource && ON_EVERY_RESOURCE.includes(name)))
      .map(({ name, type, text, tags, isStatic }) => [
        code(`${isStatic ? `${subject.name}.` : ""}${name}${type.startsWith("(") ? "" : ": "}${type}`),
        tags.example ? `${text} Example: ${code(tags.example)}` : text,
      ]);
    return [table(["Member", "Meaning"], rows), others && `Inherited members: ${others}.`];
  }

  /** Members that another entry describes are only linked to, with those of that entry which the subject lacks. */
  #split({ name, members }: Export): { own: Member[]; others: string } {
    const bases = [...new Set(members.map(({ owner }) => owner))].flatMap((owner) =>
      owner === name ? [] : (this.#exports.get(owner) ?? []),
    );
    const has = (all: readonly Member[], member: Member): boolean => all.some((each) => each.name === member.name);
    const others = bases.map((base) => {
      const declared = base.members.filter(({ owner }) => owner === base.name);
      const lacking = declared.filter((each) => !has(members, each)).map((each) => code(each.name));
      return `${this.link(base.name)}${lacking.length > 0 ? ` (not ${lacking.join(", ")})` : ""}`;
    });
    const own = members.filter((each) => each.owner === name || !bases.some((base) => has(base.members, each)));
    return { own, others: others.join(", ") };
  }

  #typeWithLinks(type: string): string {
    const names = new Set(type.match(/\b[A-Z]\w+/g)?.filter((name) => this.#exports.has(name)));
    if (names.has(type)) return this.link(type);
    return names.size === 0 ? code(type) : `${code(type)}, see ${[...names].map((name) => this.link(name)).join(", ")}`;
  }
}

function overrideFieldsOf(construct: string, props: Export): string {
  const described = construct === "VirtualMachine" ? "Container" : construct;
  const facts = Object.values<KindFacts>(CATALOG).find((each) => each.construct === described);
  if (facts?.hasOpenFields) return "`addOverride` can set any field.";
  if (!facts?.collection) return "";
  const isTaken = (field: string): boolean => props.members.some(({ name }) => name === field);
  const fields = [...apiFieldsOf(facts), "devices"].filter(
    (field) => !["config", "description", "devices"].includes(field) || isTaken(field),
  );
  return `Fields for \`addOverride\`: ${[...new Set(fields)].map(code).join(", ")}.`;
}
