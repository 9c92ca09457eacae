import { X509Certificate } from "node:crypto";
import type { Draft } from "../draft.js";
import type { Ref } from "../reference.js";

/** The names of resources whose order means nothing. */
export function nameSet(
  draft: Draft,
  kind: string,
  refs: readonly Ref<string>[] | undefined,
  field: string,
): string[] | undefined {
  return refs && [...new Set(refs.map((ref) => draft.refer(kind, ref, field)))].sort();
}

/** The first certificate in PEM text. Nothing else in the text, such as a private key, goes any further. */
export function parseCertificate(draft: Draft, pem: string): X509Certificate | undefined {
  try {
    // Editors add byte-order marks, and template strings indent.
    return new X509Certificate(
      pem
        .split("\n")
        .map((line) => line.trim())
        .join("\n"),
    );
  } catch {
    const mend = 'Give the text that starts with "-----BEGIN CERTIFICATE-----", as in readFileSync(file, "utf8").';
    draft.error("certificate", "This is not a PEM certificate.", mend);
    return undefined;
  }
}
