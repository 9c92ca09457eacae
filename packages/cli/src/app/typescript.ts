import module, { type ResolveFnOutput } from "node:module";
import { asModule } from "./format-hook.js";

/** Node 22.15 and later. */
interface SynchronousHooks {
  registerHooks?(hooks: {
    resolve(specifier: string, context: object, next: (specifier: string, context: object) => ResolveFnOutput): unknown;
  }): void;
}

/** Lets `import` load TypeScript from now on. */
export async function enableTypeScript(): Promise<void> {
  // Every import is slower once it has to pass the hooks, so what the app is sure to need comes first.
  const [{ register }] = await Promise.all([import("tsx/esm/api"), import("@lxdcdk/core")]);
  register();
  const { registerHooks } = module as SynchronousHooks;
  if (registerHooks) registerHooks({ resolve: (specifier, context, next) => asModule(next(specifier, context)) });
  else module.register("./format-hook.js", import.meta.url);
}
