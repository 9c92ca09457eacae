import type { Problem } from "@lxdcdk/core/manifest";

export interface ImportOptions {
  /**
   * The server to read, which the stack then names.
   * @default the default remote, which the stack does not name
   */
  readonly remote?: string;
  /**
   * Only this project, and what lives in it.
   * @default all that the client may change
   */
  readonly project?: string;
  /**
   * The name of the new stack.
   * @default "imported"
   */
  readonly stack?: string;
  /**
   * The name of the new app, as in `new App({ name })`.
   * @default none
   */
  readonly name?: string;
  /**
   * Construct paths or globs of resources that stacks own. The source then has only the statements that declare those as
   * they are now, with any edits by hand.
   * @default what no stack owns
   */
  readonly only?: readonly string[];
}

/** An app for what is on a server. */
export interface ImportedApp {
  /** The text of a `main.ts`. */
  readonly source: string;
  /** What it declares. */
  readonly resources: readonly ImportedResource[];
  /** The credentials that it reads from the environment. */
  readonly secrets: readonly ImportedSecret[];
  /** What was left out, and what deserves a look before the first deploy. */
  readonly notices: readonly Problem[];
}

export interface ImportedResource {
  /** Its construct path. */
  readonly path: string;
  /** Its kind in the manifest. */
  readonly kind: string;
  /** `null`: it lives in none. */
  readonly project: string | null;
  /** Its name on the server. */
  readonly name: string;
}

export interface ImportedSecret {
  /** The environment variable. */
  readonly variable: string;
  /** The construct path of the resource that has it. */
  readonly path: string;
  /** The key that has it, such as `environment.DB_PASSWORD`. */
  readonly field: string;
  /** It is a piece of that key's value, as a password in a URL is. */
  readonly isPart: boolean;
}
