import { Document, Scalar, visit } from "yaml";
import type { Json } from "./value.js";

/** Characters that YAML 1.1 forbids in a document, or takes for line breaks. */
const NEEDS_ESCAPE = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** Writes YAML that cloud-init reads back as the same data. */
export function writeYaml(value: Json): string {
  const document = new Document(value, {
    version: "1.1",
    aliasDuplicateObjects: false,
    sortMapEntries: true,
    // With this tag, the text "<<" would be written as YAML's merge key.
    customTags: (tags) => tags.filter((tag) => typeof tag === "string" || !tag.tag.endsWith(":merge")),
    merge: false,
  });
  visit(document, {
    Scalar(_role, node) {
      if (typeof node.value === "string" && needsQuotes(node.value)) node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return escaped(document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }));
}

/** Writes JSON that is also the same data when it is read as YAML. */
export function writeJson(value: Json): string {
  return escaped(JSON.stringify(value));
}

function escaped(text: string): string {
  return text.replace(NEEDS_ESCAPE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Text that the `yaml` package would leave in a form that PyYAML, which cloud-init uses, misreads. */
function needsQuotes(text: string): boolean {
  const tabInOneLine = text.includes("\t") && !text.includes("\n");
  return tabInOneLine || /^(=$|<<$|\s|\d{4}-\d)/.test(text) || text.search(NEEDS_ESCAPE) >= 0;
}
