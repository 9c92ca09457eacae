/** Node's own `import`. The build keeps this file out of the bundle, since code from V8's cache cannot use `import`. */
export function nativeImport<Exports>(specifier: string): Promise<Exports> {
  return import(specifier);
}
