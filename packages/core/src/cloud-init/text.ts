import type { JoinToken, Text } from "../manifest/index.js";

/** The strings and the tokens that a text is made of, in order. */
export function piecesOf(text: Text): Exclude<Text, JoinToken>[] {
  return typeof text !== "string" && text.$token === "join" ? text.parts.flatMap(piecesOf) : [text];
}

/** Joins texts, to a plain string if none holds a token. */
export function join(texts: readonly Text[]): Text {
  const parts: Text[] = [];
  for (const piece of texts.flatMap(piecesOf)) {
    const last = parts.at(-1);
    if (typeof piece === "string" && typeof last === "string") parts[parts.length - 1] = last + piece;
    else if (piece !== "") parts.push(piece);
  }
  return parts.length > 1 ? { $token: "join", parts } : (parts[0] ?? "");
}
