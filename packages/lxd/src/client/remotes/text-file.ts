import { readFileSync } from "node:fs";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import { errorCode } from "../errors.js";

/** A file's text without its byte-order mark; `undefined` if there is no such file. */
export function readTextIfPresent(path: string): string | undefined {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    const code = errorCode(error);
    if (code === "ENOENT" || code === "ENOTDIR") return undefined;
    if (code === "ERR_ENCODING_INVALID_ENCODED_DATA") {
      throw new LxdcdkError({ message: `${path} is not UTF-8 text.`, mend: "Save it as UTF-8." });
    }
    throw new LxdcdkError(`${path} cannot be read (${code}).`, { cause: error });
  }
}

/** Reads the file that a setting names. CI systems also hand out PEM text itself, which no message may show. */
export function readPem(pathOrText: string): string {
  if (pathOrText.includes("-----BEGIN ")) {
    if (pathOrText.trim().includes("\n")) return pathOrText;
    throw new LxdcdkError({
      message: "A certificate or key is given as PEM text that has lost its line breaks.",
      mend: "Give it with real line breaks, or give a file's path.",
    });
  }
  if (/^[\w+/=\s]{200,}$/.test(pathOrText)) {
    throw new LxdcdkError("A certificate or key is given as neither a path nor PEM text. Decode it first.");
  }
  const text = readTextIfPresent(pathOrText);
  if (text === undefined) throw new LxdcdkError(`There is no certificate or key at ${pathOrText}.`);
  return text;
}
