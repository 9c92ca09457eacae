import * as z from "zod/mini";

/** Any value that JSON can hold. */
export type Json = string | number | boolean | null | readonly Json[] | { readonly [key: string]: Json };

/** Something about a resource that only the server knows, such as an address. */
export interface AttributeToken {
  readonly $token: "attribute";
  /** The construct path of the resource; with `of`, the name of the stack on whose server it is looked up. */
  readonly path: string;
  readonly attribute: string;
  /** The NIC or the config key, for attributes that have several values. */
  readonly key?: string;
  /** A resource that the app does not declare. Without `project`, it is looked up in the stack's. */
  readonly of?: { readonly kind: string; readonly name: string; readonly project?: string };
}

/** A value that is read on the deploying machine and never stored. */
export interface SecretToken {
  readonly $token: "secret";
  readonly from: "env" | "file";
  readonly name: string;
}

/** Text with tokens in it. */
export interface JoinToken {
  readonly $token: "join";
  readonly parts: readonly Text[];
}

/** A value that is serialised after its tokens are filled in, so that they are quoted correctly. */
export interface EncodeToken {
  readonly $token: "encode";
  readonly as: "yaml" | "json" | "shell" | "base64";
  readonly value: Value;
}

export type Token = AttributeToken | SecretToken | JoinToken | EncodeToken;

/** A string, now or at deploy time. */
export type Text = string | Token;

/** JSON with tokens at any depth. */
export type Value = Text | number | boolean | null | readonly Value[] | { readonly [key: string]: Value };

export function isToken(value: unknown): value is Token {
  return typeof value === "object" && value !== null && "$token" in value;
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  // Some test runners have an Object.prototype of their own.
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

const tokenSchema: z.ZodMiniType<Token> = z.discriminatedUnion("$token", [
  z.strictObject({
    $token: z.literal("attribute"),
    path: z.string(),
    attribute: z.string(),
    key: z.optional(z.string()),
    of: z.optional(z.strictObject({ kind: z.string(), name: z.string(), project: z.optional(z.string()) })),
  }),
  z.strictObject({ $token: z.literal("secret"), from: z.enum(["env", "file"]), name: z.string() }),
  z.strictObject({ $token: z.literal("join"), parts: z.array(z.lazy(() => textSchema)) }),
  z.strictObject({
    $token: z.literal("encode"),
    as: z.enum(["yaml", "json", "shell", "base64"]),
    value: z.lazy(() => valueSchema),
  }),
]);

export const textSchema: z.ZodMiniType<Text> = z.union([z.string(), tokenSchema]);

export const valueSchema: z.ZodMiniType<Value> = z.lazy(() =>
  z.union([
    z.string(),
    z.number(),
    z.boolean(),
    z.null(),
    z.array(valueSchema),
    tokenSchema,
    // A pipe keeps zod from checking an invalid token again at every level.
    z.pipe(
      z.custom((value) => !isToken(value)),
      z.record(z.string(), valueSchema),
    ),
  ]),
);
