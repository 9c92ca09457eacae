import { stringify } from "yaml";
import { escapeControls } from "./text.js";

// Quoted as YAML 1.1 needs it, so that Python's parsers read the same values as everyone else.
const OPTIONS = { compat: "yaml-1.1", aliasDuplicateObjects: false, lineWidth: 0 } as const;

export function renderYaml(data: unknown): string {
  const text = stringify(data, OPTIONS);
  if (escapeControls(text) === text) return text;
  // An escape means something only between double quotes.
  return escapeControls(stringify(data, { ...OPTIONS, defaultStringType: "QUOTE_DOUBLE", defaultKeyType: null }));
}
