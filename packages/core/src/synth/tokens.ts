import { crc32 } from "node:zlib";
import { isToken, type Text, type Token } from "../manifest/index.js";

// A token's string encodes the whole token, so any copy of lxdcdk can read it. The string contains ".", "/" and ":",
// with MARK at both ends, so a program that splits it like an address gets an error instead of deploying a piece.
const MARK = "lxdcdk~token";
const WHOLE = /\$\{lxdcdk~token\.([\w-]+)\/(\d+):lxdcdk~token\}/g;

/** The mark in any letter case, or in base64 at each of its three alignments. */
const TRACE = /lxdcdk~token|bHhkY2RrfnRva2Vu|eGRjZGt[+-]dG9rZW|ZGNka350b2tl/i;

/** A string that stands for a token, and that can be put inside other strings. */
export function tokenString(token: Token): string {
  const payload = Buffer.from(JSON.stringify(token)).toString("base64url");
  return `\${${MARK}.${payload}/${crc32(payload)}:${MARK}}`;
}

/** Whether a string holds a token, or what is left of one. */
export function hasToken(text: string): boolean {
  return TRACE.test(text);
}

/**
 * Whether a value is text that is known only during the deploy, wholly or in part, such as an address or a secret.
 * Such text can be put inside other text, but not parsed or compared.
 */
export function isDeployTimeValue(value: unknown): boolean {
  return typeof value === "string" && hasToken(value);
}

/** Reads the tokens in a string. Gives `undefined` if one of them was cut or changed. */
export function parseText(text: string): Text | undefined {
  if (!hasToken(text)) return text;
  const parts: Text[] = [];
  let end = 0;
  for (const { 0: whole, 1: payload = "", 2: checksum, index } of text.matchAll(WHOLE)) {
    const token = String(crc32(payload)) === checksum ? decode(payload) : undefined;
    if (!token) return undefined;
    parts.push(text.slice(end, index), token);
    end = index + whole.length;
  }
  parts.push(text.slice(end));
  if (parts.some((part) => typeof part === "string" && hasToken(part))) return undefined;
  const filled = parts.filter((part) => part !== "");
  return filled.length === 1 ? filled[0] : { $token: "join", parts: filled };
}

function decode(payload: string): Token | undefined {
  try {
    const data: unknown = JSON.parse(Buffer.from(payload, "base64url").toString());
    return isToken(data) ? data : undefined;
  } catch {
    return undefined;
  }
}

/** Shortens the tokens in a message. */
export function hideTokens(text: string): string {
  return text.replace(WHOLE, "<deploy-time value>");
}
