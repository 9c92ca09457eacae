import module, { type LoadFnOutput, type ResolveFnOutput } from "node:module";
import { asModule, withDirname } from "./format-hook.js";
import { nativeImport } from "./native-import.js";

/** Node 22.15 and later. */
interface SynchronousHooks {
  registerHooks?(hooks: {
    resolve(specifier: string, context: object, next: (specifier: string, context: object) => ResolveFnOutput): unknown;
    load(url: string, context: object, next: (url: string, context: object) => LoadFnOutput): unknown;
  }): void;
}

/** Lets `import` load TypeScript from now on. `onImport` gets the URL of each module that is loaded. */
export async function enableTypeScript(onImport?: (url: string) => void): Promise<void> {
  const { register } = await nativeImport<typeof import("tsx/esm/api")>("tsx/esm/api");
  register({ onImport });
  const { registerHooks } = module as SynchronousHooks;
  if (!registerHooks) return module.register("./format-hook.js", import.meta.url);
  registerHooks({
    resolve: (specifier, context, next) => asModule(next(specifier, context)),
    load: (url, context, next) => withDirname(url, next(url, context)),
  });
}
