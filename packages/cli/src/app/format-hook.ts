import type { LoadFnOutput, LoadHook, ResolveFnOutput, ResolveHook } from "node:module";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";

/**
 * Makes the user's TypeScript an ES module, whatever their package.json says. As CommonJS it would have no top-level
 * `await`, and would get a second copy of lxdcdk.
 */
export function asModule(resolved: ResolveFnOutput): ResolveFnOutput {
  const { protocol, pathname } = new URL(resolved.url);
  const isUsers = protocol === "file:" && pathname.endsWith(".ts") && !pathname.includes("/node_modules/");
  return isUsers ? { ...resolved, format: "module" } : resolved;
}

/** Outside a package of ES modules, tsx runs a file with named exports as CommonJS from a data URL, which has no folder. */
export function withDirname(url: string, loaded: LoadFnOutput): LoadFnOutput {
  const { format, source, responseURL } = loaded as LoadFnOutput & { responseURL?: string };
  if (format !== "commonjs" || typeof source !== "string" || !responseURL?.startsWith("data:")) return loaded;
  return { ...loaded, source: `__dirname=${JSON.stringify(dirname(fileURLToPath(url)))};${source}` };
}

export const load: LoadHook = async (url, context, next) => withDirname(url, await next(url, context));
export const resolve: ResolveHook = async (specifier, context, next) => asModule(await next(specifier, context));
