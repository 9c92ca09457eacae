import { inputsOf, type Json, LxdcdkError, type Problem, type Text, type Value } from "../manifest/index.js";
import { writeYaml } from "../manifest/write-yaml.js";
import { fieldAt, isMapping, join, MAX_BYTES, tooLarge } from "./document.js";
import { merge } from "./merge.js";
import { multipart } from "./mime.js";
import { CLOUD_CONFIG, type DocumentPart, MULTIPART, type Part, type Section, unwrapped } from "./part.js";

/** Makes the value of one config key from its parts, which are in the order of their declaration. */
export function compose(section: Section, parts: readonly [Part, ...Part[]]): Text {
  const [first] = parts;
  const text = parts.length === 1 && first.text !== undefined ? first.text : combine(section, parts);
  const bytes = Buffer.byteLength(typeof text === "string" ? text : JSON.stringify(text));
  if (bytes > MAX_BYTES) throw new LxdcdkError({ ...(parts.at(-1) ?? first).origin, ...tooLarge(bytes) });
  return text;
}

function combine(section: Section, parts: readonly Part[]): Text {
  const documents = parts.filter((part) => "document" in part);
  const others = parts.filter((part) => "type" in part);
  const loner = others.find(({ type }) => type === MULTIPART || section === "network-config");
  if (loner) {
    const rest = parts.filter((part) => part !== loner).map(({ origin }) => origin.path);
    throw new LxdcdkError({
      ...loner.origin,
      message: `This text cannot be combined with the ${section} of ${rest.join(", ")}.`,
      mend: "Give what it holds as separate parts.",
    });
  }
  if (section === "network-config") {
    return serialise(documents.map((part) => ({ ...part, document: unwrapped(part.document) })));
  }
  if (documents.length === 0) return multipart(others);
  const ownText = documents.length === 1 ? documents[0]?.text : undefined;
  const text = ownText ?? join(["#cloud-config\n", serialise(documents)]);
  return others.length === 0 ? text : multipart([{ type: CLOUD_CONFIG, text }, ...others]);
}

function serialise(parts: readonly DocumentPart[]): Text {
  const { document, conflicts } = merge(parts);
  const lost = parts.flatMap(({ origin, document }) =>
    unwritable(document, origin.field).map((problem) => ({ ...origin, ...problem })),
  );
  if (conflicts.length + lost.length > 0) throw new LxdcdkError([...conflicts, ...lost]);
  if (inputsOf(document).length === 0) return writeYaml(document as Json);
  return { $token: "encode", as: "yaml", value: document };
}

/** What YAML can say but the manifest cannot hold. */
function unwritable(value: Value, field: string): Problem[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => unwritable(item, fieldAt(field, [index])));
  if (isMapping(value)) return Object.entries(value).flatMap(([key, item]) => unwritable(item, fieldAt(field, [key])));
  if (typeof value === "number" && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER)) {
    return [{ field, message: "This number cannot be written exactly.", mend: "Put it in quotes." }];
  }
  if (value instanceof Uint8Array || value instanceof Set || value instanceof Map) {
    const message = "A value tagged !!binary, !!set or !!omap cannot be merged, nor stand beside a token.";
    return [{ field, message, mend: 'Drop the tag; for a file, say "encoding: b64" or "encoding: gz+b64".' }];
  }
  return [];
}
