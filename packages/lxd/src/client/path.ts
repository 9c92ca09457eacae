import { LxdcdkError } from "@lxdcdk/core/manifest";

/** A path below `/1.0`, with every segment and query value percent-encoded. */
export function apiPath(
  segments: readonly string[],
  query: Record<string, string | number | boolean | undefined> = {},
): string {
  const path = ["/1.0", ...segments.map(encodeSegment)].join("/");
  const search = Object.entries(query).flatMap(([key, value]) =>
    value === undefined ? [] : `${encodeURIComponent(key)}=${encodeURIComponent(value)}`,
  );
  return search.length > 0 ? `${path}?${search.join("&")}` : path;
}

function encodeSegment(segment: string): string {
  // However these are spelt, a server reads them as the collection or its parent.
  if (/^\.{0,2}$/.test(segment)) throw new LxdcdkError(`"${segment}" cannot be the name of anything on a server.`);
  return encodeURIComponent(segment);
}

/** The project that a path names, if any. */
export function projectOf(path: string): string | undefined {
  return new URLSearchParams(path.split("?")[1]).get("project") ?? undefined;
}
