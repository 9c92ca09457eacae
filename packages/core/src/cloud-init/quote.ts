import { type EncodeToken, evaluate, inputsOf, type Json, LxdcdkError } from "../manifest/index.js";
import { tokenString } from "../synth/tokens.js";
import { resolveValue } from "../synth/values.js";

/** Quotes values for the text that they are put in. Secrets and other tokens are quoted once they are known. */
export const Quote = {
  /** One word of a POSIX shell, with its quotes. */
  shell(value: string): string {
    return encode("shell", value);
  },
  /** A JSON value. A string comes with its quotes. */
  json(value: Json): string {
    return encode("json", value);
  },
  /** A YAML value on one line, so that it fits at any indentation. */
  yaml(value: Json): string {
    return encode("json", value);
  },
  /** The base64 of the text's UTF-8. */
  base64(value: string): string {
    return encode("base64", value);
  },
};

function encode(as: EncodeToken["as"], given: Json): string {
  const value = resolveValue(given, (message, mend) => {
    throw new LxdcdkError({ field: "Quote", message, mend });
  });
  const token: EncodeToken = { $token: "encode", as, value };
  return inputsOf(value).length > 0 ? tokenString(token) : String(evaluate(token, () => null));
}
