import type { ResolveFnOutput, ResolveHook } from "node:module";

/**
 * Makes the user's TypeScript an ES module, whatever their package.json says. As CommonJS it would have no top-level
 * `await`, and would get a second copy of lxdcdk.
 */
export function asModule(resolved: ResolveFnOutput): ResolveFnOutput {
  const { protocol, pathname } = new URL(resolved.url);
  const isUsers = protocol === "file:" && pathname.endsWith(".ts") && !pathname.includes("/node_modules/");
  return isUsers ? { ...resolved, format: "module" } : resolved;
}

export const resolve: ResolveHook = async (specifier, context, next) => asModule(await next(specifier, context));
