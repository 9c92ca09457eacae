import { isCollection, parseDocument, Scalar, visit } from "yaml";
import { isToken, LxdcdkError, type Text, type Value } from "../manifest/index.js";
import { join, MAX_DEPTH, mapLeaves, piecesOf, TOO_DEEP } from "./document.js";

/** Booleans and numbers to the `yaml` package, but text to PyYAML, which cloud-init uses. */
const TEXT_TO_PYYAML = [
  /^[yYnN]$/,
  /^[-+]?0[\d_]*[89][\d_]*$/,
  /^[-+]?0[\d_]*(:\d+)+$/,
  /^[-+]?[\d_]*[eE][-+]?\d+$/,
  /^[-+]?[\d_]*\.[\d_]*[eE]\d+$/,
  /^[-+]\.\d/,
  /^[-+]?\.(_|$)/,
];

/** Reads YAML as cloud-init does. Tokens are taken out first, so that what they stand for is never read as YAML. */
export function readYaml(text: Text): unknown {
  const pieces = piecesOf(text);
  const literal = pieces.filter((piece) => typeof piece === "string").join("");
  let word = "lxdcdktoken";
  while (literal.includes(word)) word += "q";
  const source = pieces.map((piece, index) => (typeof piece === "string" ? piece : `${word}${index}x`)).join("");

  const document = parseDocument(source, { version: "1.1", prettyErrors: true });
  const [error] = document.errors;
  if (error?.code === "RESOURCE_EXHAUSTION") throw new LxdcdkError(TOO_DEEP);
  if (error) throw new LxdcdkError(`This is not valid YAML: ${error.message.split("\n")[0]?.replace(/:$/, "")}.`);
  const plain = new Set<string>();
  visit(document, {
    Collection(_role, _node, ancestors) {
      if (ancestors.filter(isCollection).length >= MAX_DEPTH) throw new LxdcdkError(TOO_DEEP);
    },
    Scalar(role, node) {
      const spelling = node.source ?? "";
      if (role === "key" && spelling === "$token") throw new LxdcdkError('The key "$token" is reserved.');
      if (role === "key" && spelling.includes(word)) throw new LxdcdkError("A token or a secret cannot be a key.");
      if (node.type !== Scalar.PLAIN || node.tag) return;
      if (spelling.startsWith(word)) plain.add(spelling);
      if (node.value instanceof Date || TEXT_TO_PYYAML.some((form) => form.test(spelling))) node.value = spelling;
    },
  });

  let data: Value;
  try {
    data = document.toJS();
    JSON.stringify(data);
  } catch (cause) {
    throw new LxdcdkError("The aliases in this YAML are undefined, circular or too many.", { cause });
  }
  if (typeof text === "string") return data;
  const standIn = new RegExp(`${word}(\\d+)x`);
  return mapLeaves(data, (leaf) => {
    if (typeof leaf !== "string") return leaf;
    const filled = join(leaf.split(standIn).map((piece, index) => (index % 2 ? (pieces[Number(piece)] ?? "") : piece)));
    // The author has quoted this value for YAML, and writing the document would quote it once more.
    const quoted = plain.has(leaf) && isToken(filled) && filled.$token === "encode" && filled.as === "json";
    return quoted ? filled.value : filled;
  });
}
