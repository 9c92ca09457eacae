import type { Value } from "@lxdcdk/core/manifest";

function byteCount(size: Value | undefined): number {
  const [, digits, prefix, binary] = /^(\d+)\s*(?:([kMGTPE])(i?)B|B)?$/i.exec(String(size)) ?? [];
  const power = prefix ? "KMGTPE".indexOf(prefix.toUpperCase()) + 1 : 0;
  return Number(digits) * (binary ? 1024 : 1000) ** power;
}

/** False unless both sizes are known. */
export function shrinks({ before, after }: { readonly before?: Value; readonly after?: Value }): boolean {
  return byteCount(after) < byteCount(before);
}
