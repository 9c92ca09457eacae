import { deviceFamily } from "@lxdcdk/core/catalog";
import type { ServerKey, ServerKeys } from "@lxdcdk/lxd";
import { escapeControls, printable } from "./text.js";

const TYPES: Readonly<Record<string, string>> = { boolean: "boolean | string", integer: "number | string" };
const ANY_VALUE = "string | number | boolean";

/** A declaration file that limits each `config` to a server's own keys. */
export function renderDeclarations({ server, families }: ServerKeys): string {
  const devices = ["unix-block", "unix-char"].map((type) => [type, families[deviceFamily(type)] ?? []] as const);
  const members = [...Object.entries(families), ...devices].flatMap(([family, keys]) => [
    `  ${JSON.stringify(family)}: {`,
    ...keys.flatMap(declarationOf).map((line) => `    ${line}`.trimEnd()),
    "  };",
  ]);
  const header = `// The keys of ${printable(server)}, written by \`lxdcdk types\`. Run that again when the server is upgraded.`;
  return [header, "", "interface LxdcdkServerKeys {", ...members, "}", ""].join("\n");
}

function declarationOf({ key, type, description }: ServerKey): string[] {
  const lines = escapeControls(description.trim()).replaceAll("*/", "*\\/").split("\n");
  const comment = description.trim() === "" ? [] : ["/**", ...lines.map((line) => ` * ${line}`), " */"];
  if (!key.includes("*")) return [...comment, `readonly ${JSON.stringify(key)}?: ${TYPES[type] ?? ANY_VALUE};`];
  const pattern = key.replace(/[`$\\]/g, "\\$&").replaceAll("*", "\u0024{string}");
  return [...comment, `readonly [key: \`${pattern}\`]: ${ANY_VALUE} | undefined;`];
}
