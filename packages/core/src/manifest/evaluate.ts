import { type AttributeToken, type EncodeToken, isToken, type Json, type SecretToken, type Value } from "./value.js";
import { writeJson, writeYaml } from "./write-yaml.js";

/** A token whose value comes from outside the manifest. */
export type Input = AttributeToken | SecretToken;

/** The attributes and secrets that a value is made from. */
export function inputsOf(value: Value | undefined, found: Input[] = []): Input[] {
  if (typeof value !== "object" || value === null) return found;
  if (!isToken(value)) for (const item of Array.isArray(value) ? value : Object.values(value)) inputsOf(item, found);
  else if (value.$token === "join") inputsOf(value.parts, found);
  else if (value.$token === "encode") inputsOf(value.value, found);
  else found.push(value);
  return found;
}

export function attributesIn(value: Value | undefined): AttributeToken[] {
  return inputsOf(value).filter((input) => input.$token === "attribute");
}

export function holdsSecret(value: Value | undefined): boolean {
  return inputsOf(value).some((input) => input.$token === "secret");
}

/** Replaces every token in a value by what it stands for. */
export function evaluate(value: Value, lookUp: (input: Input) => Json): Json {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => evaluate(item, lookUp));
  if (!isToken(value)) {
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, evaluate(item, lookUp)]));
  }
  if (value.$token === "join") return value.parts.map((part) => asText(evaluate(part, lookUp))).join("");
  if (value.$token === "encode") return encoders[value.as](evaluate(value.value, lookUp));
  return lookUp(value);
}

/** Replaces the attributes in a value for which `lookUp` has a result. Secrets and the other attributes stay tokens. */
export function withAttributes(value: Value, lookUp: (token: AttributeToken) => Json | undefined): Value {
  if (typeof value !== "object" || value === null) return value;
  const inner = (item: Value): Value => withAttributes(item, lookUp);
  if (Array.isArray(value)) return value.map(inner);
  if (!isToken(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inner(item)]));
  if (value.$token === "secret") return value;
  if (value.$token === "attribute") return asTextIfAny(lookUp(value)) ?? value;
  const token =
    value.$token === "join" ? { ...value, parts: value.parts.map(inner) } : { ...value, value: inner(value.value) };
  return inputsOf(token).length > 0 ? token : evaluate(token, () => null);
}

const asTextIfAny = (value: Json | undefined): string | undefined => (value === undefined ? undefined : asText(value));

/** A value as LXD would store it in `config`. */
export function asText(value: Json): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

const encoders: Record<EncodeToken["as"], (value: Json) => string> = {
  yaml: writeYaml,
  json: writeJson,
  shell: (value) => `'${asText(value).replaceAll("'", `'\\''`)}'`,
  base64: (value) => Buffer.from(asText(value)).toString("base64"),
};
