import module, { type LoadFnOutput, type ResolveFnOutput } from "node:module";
import { asModule, withDirname } from "./format-hook.js";

/** Node 22.15 and later. */
interface SynchronousHooks {
  registerHooks?(hooks: {
    resolve(specifier: string, context: object, next: (specifier: string, context: object) => ResolveFnOutput): unknown;
    load(url: string, context: object, next: (url: string, context: object) => LoadFnOutput): unknown;
  }): void;
}

/** Lets `import` load TypeScript from now on. */
export async function enableTypeScript(): Promise<void> {
  // Every import is slower once it has to pass the hooks, so what the app is sure to need comes first.
  const [{ register }] = await Promise.all([import("tsx/esm/api"), import("@lxdcdk/core")]);
  register();
  const { registerHooks } = module as SynchronousHooks;
  if (!registerHooks) return module.register("./format-hook.js", import.meta.url);
  registerHooks({
    resolve: (specifier, context, next) => asModule(next(specifier, context)),
    load: (url, context, next) => withDirname(url, next(url, context)),
  });
}
