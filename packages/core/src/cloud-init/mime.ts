import type { Text } from "../manifest/index.js";
import { join } from "./document.js";
import { CLOUD_CONFIG, TEMPLATE } from "./part.js";

export interface Attachment {
  readonly type: string;
  readonly text: Text;
}

// Base64 has no hyphen, and a part that holds the boundary is sent as base64.
const BOUNDARY = "lxdcdk-part";

// By default a later cloud-config part replaces the lists of an earlier one.
const APPEND = "Merge-Type: list(append)+dict(no_replace,recurse_list)+str()\n";

/** A MIME multipart message. The same parts always give the same bytes. */
export function multipart(attachments: readonly Attachment[]): Text {
  const digits = Math.max(3, String(attachments.length).length);
  return join([
    `Content-Type: multipart/mixed; boundary="${BOUNDARY}"\nMIME-Version: 1.0\n`,
    ...attachments.flatMap(({ type, text }, index) => {
      // cloud-init garbles a part that is not ASCII, unless it is encoded.
      const readable = typeof text === "string" && /^[\t\n -~]*$/.test(text) && !text.includes(BOUNDARY);
      return [
        `\n--${BOUNDARY}\nContent-Type: ${type}; charset="utf-8"\n`,
        // Scripts run in the order of their names.
        `Content-Disposition: attachment; filename="part-${String(index + 1).padStart(digits, "0")}"\n`,
        type === CLOUD_CONFIG || type === TEMPLATE ? APPEND : "",
        `Content-Transfer-Encoding: ${readable ? "7bit" : "base64"}\n\n`,
        readable ? text : base64(text),
      ];
    }),
    `\n--${BOUNDARY}--\n`,
  ]);
}

function base64(text: Text): Text {
  if (typeof text !== "string") return { $token: "encode", as: "base64", value: text };
  return Buffer.from(text)
    .toString("base64")
    .replace(/.{76}(?!$)/g, "$&\n");
}
