import { isDeepStrictEqual } from "node:util";
import type { Problem, Value } from "../manifest/index.js";
import { fieldAt, isMapping, type Mapping } from "./document.js";
import type { DocumentPart, Origin } from "./part.js";

interface Claim {
  readonly origin: Origin;
  readonly value: Value;
}

/** Merges documents: mappings key by key, and lists by appending. Any other values must be equal. */
export function merge(parts: readonly DocumentPart[]): { document: Mapping; conflicts: Problem[] } {
  const conflicts: Problem[] = [];

  const mergeMappings = (claims: readonly Claim[], keys: readonly string[]): Mapping => {
    const byKey = new Map<string, [Claim, ...Claim[]]>();
    for (const { origin, value: mapping } of claims) {
      for (const [key, value] of Object.entries(mapping as Mapping)) {
        const earlier = byKey.get(key);
        if (earlier) earlier.push({ origin, value });
        else byKey.set(key, [{ origin, value }]);
      }
    }
    return Object.fromEntries([...byKey].map(([key, rivals]) => [key, mergeValues(rivals, [...keys, key])]));
  };

  const mergeValues = (claims: readonly [Claim, ...Claim[]], keys: readonly string[]): Value => {
    const [first] = claims;
    const rival = claims.find(({ value }) => !compatible(first.value, value));
    if (rival) {
      conflicts.push({
        path: rival.origin.path,
        field: fieldAt(rival.origin.field, keys),
        message: `${first.origin.path} and ${rival.origin.path} give different values for ${keys.join(".")}.`,
        mend: "Set it in one of them.",
      });
      return first.value;
    }
    if (Array.isArray(first.value)) return claims.flatMap(({ value }) => value);
    return isMapping(first.value) ? mergeMappings(claims, keys) : first.value;
  };

  const claims = parts.map(({ origin, document }) => ({ origin, value: document }));
  return { document: mergeMappings(claims, []), conflicts };
}

function compatible(a: Value, b: Value): boolean {
  return (Array.isArray(a) && Array.isArray(b)) || (isMapping(a) && isMapping(b)) || isDeepStrictEqual(a, b);
}
