/** The parts of a package.json that `init` knows. */
export interface PackageJson {
  readonly name?: string;
  readonly type?: string;
  readonly scripts?: Readonly<Record<string, string>>;
  readonly dependencies?: Readonly<Record<string, string>>;
  readonly devDependencies?: Readonly<Record<string, string>>;
  readonly peerDependencies?: Readonly<Record<string, string>>;
  readonly [field: string]: unknown;
}

/** The content of each file, by its path. */
export type Files = Readonly<Record<string, string>>;

/** What a new folder starts with. */
export interface Template {
  /** Each group is written unless its first file exists: the others are about that one. */
  readonly groups: readonly Files[];
  readonly packageJson: PackageJson;
  /** Where lxdcdk and constructs are installed from. */
  readonly framework: "dependencies" | "devDependencies";
  /** The commands to try. */
  readonly next: readonly string[];
}

export function json(data: object): string {
  return `${JSON.stringify(data, undefined, 2)}\n`;
}

export const COMPILER_OPTIONS = { target: "es2023", types: ["node"], strict: true, skipLibCheck: true };
