import { join } from "node:path";
import { type InterfaceDeclaration, ModifierFlags, type Node, SyntaxKind } from "typescript/ast";
import { API, type Checker, SymbolFlags, type Symbol as TsSymbol } from "typescript/sync";

/** A declaration and its doc comment. */
export interface Documented {
  readonly name: string;
  readonly text: string;
  readonly tags: Readonly<Record<string, string | undefined>>;
  /** Its type, or for what can be called its parameters and result, as the source spells them. */
  readonly type: string;
}

export interface Member extends Documented {
  readonly isOptional: boolean;
  readonly isStatic: boolean;
  /** The class or interface that declares it. */
  readonly owner: string;
}

export interface Export extends Documented {
  readonly form: "class" | "interface" | "value" | "type";
  readonly isConstruct: boolean;
  readonly members: readonly Member[];
}

/** The parts of a declaration that several kinds of node have. */
type Declared = Node & Partial<{ type: Node; name: Node; parameters: readonly Node[]; modifierFlags: ModifierFlags }>;

/** Reads what these entry points export, with the compiler. */
export function exportsOf(repository: string, entries: readonly string[]): Export[][] {
  const api = new API({ cwd: repository });
  try {
    const config = join(repository, "scripts/build.tsconfig.json");
    const project = api.createSnapshot({ openProjects: [config] }).getConfiguredProject(config);
    return entries.map((entry) => {
      const file = project?.program.getSourceFile(join(repository, entry));
      const module = file && project?.checker.getSymbolAtLocation(file);
      if (!project || !module) throw new Error(`The compiler did not load ${entry}.`);
      return project.checker.getExportsOfModule(module).map((each) => describeExport(project.checker, each));
    });
  } finally {
    api.close();
  }
}

const nodeOf = (symbol: TsSymbol): Declared | undefined => symbol.declarations[0]?.resolve();

function describeExport(checker: Checker, alias: TsSymbol): Export {
  const symbol = alias.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias;
  const is = (flag: SymbolFlags): boolean => (symbol.flags & flag) !== 0;
  const isType = is(SymbolFlags.Class | SymbolFlags.Interface);
  const own = isType ? checker.getPropertiesOfType(checker.getDeclaredTypeOfSymbol(symbol)) : [];
  const statics = is(SymbolFlags.Value) ? checker.getPropertiesOfType(checker.getTypeOfSymbol(symbol)) : [];
  const members = [...statics, ...own].flatMap((member): Member[] => {
    const node = nodeOf(member);
    const isHidden = (node?.modifierFlags ?? 0) & (ModifierFlags.Private | ModifierFlags.Protected);
    if (!node || isHidden || !/^[a-z]/i.test(member.name) || node.getSourceFile().isDeclarationFile) return [];
    const documented = describe(checker, member);
    const owner = (node.parent as InterfaceDeclaration).name?.getText() ?? alias.name;
    const isOptional = (member.flags & SymbolFlags.Optional) !== 0;
    return "internal" in documented.tags
      ? []
      : [{ ...documented, owner, isOptional, isStatic: statics.includes(member) }];
  });
  return {
    ...describe(checker, symbol),
    name: alias.name,
    form: is(SymbolFlags.Class) ? "class" : isType ? "interface" : is(SymbolFlags.Value) ? "value" : "type",
    isConstruct: is(SymbolFlags.Class) && own.some(({ name }) => name === "node"),
    members,
  };
}

function describe(checker: Checker, symbol: TsSymbol): Documented {
  const node = nodeOf(symbol);
  const isTyped = symbol.flags & (SymbolFlags.Property | SymbolFlags.Accessor);
  const result = node?.type?.getText() ?? (isTyped ? checker.typeToString(checker.getTypeOfSymbol(symbol)) : "");
  const parameters = node?.kind === SyntaxKind.GetAccessor ? undefined : node?.parameters;
  const type = parameters ? `(${parameters.map((each) => each.getText()).join(", ")}): ${result}` : result;
  return {
    name: symbol.name,
    text: checker.getDocumentationCommentOfSymbol(symbol),
    tags: Object.fromEntries(checker.getJsDocTagsOfSymbol(symbol).map(({ name, text }) => [name, text])),
    type: type
      .replace(/\/\*\*[\s\S]*?\*\/|\breadonly (?=\w+\??:)/g, "")
      .replace(/\s+/g, " ")
      .replace(/^\| /, ""),
  };
}
