import { holdsSecret, isToken, LxdcdkError, type Problem, type Text } from "../manifest/index.js";
import { checkCloudConfig, checkNetworkConfig, checkShell } from "./check.js";
import {
  type Findings,
  isMapping,
  isTooDeep,
  join,
  MAX_BYTES,
  type Mapping,
  piecesOf,
  TOO_DEEP,
  tooLarge,
} from "./document.js";
import { readYaml } from "./read-yaml.js";

export type Section = "user-data" | "vendor-data" | "network-config";

/** Where a part was written: a construct path and a property. */
export interface Origin {
  readonly path: string;
  readonly field: string;
}

/** Data that lxdcdk understands, and so can merge. */
export interface DocumentPart {
  readonly origin: Origin;
  readonly document: Mapping;
  /** The author's own text, if it holds no token. */
  readonly text?: string;
}

/** Text that only the guest can interpret, such as a script. */
export interface OpaquePart {
  readonly origin: Origin;
  readonly type: string;
  readonly text: Text;
}

export type Part = DocumentPart | OpaquePart;

export const CLOUD_CONFIG = "text/cloud-config";
export const TEMPLATE = "text/jinja2";
export const MULTIPART = "multipart/mixed";
const SCRIPT = "text/x-shellscript";
/** cloud-init tells what such a part is from its first line. */
const UNTYPED = "text/plain";

const TYPE_BY_FIRST_LINE: readonly (readonly [RegExp, string])[] = [
  [/^#!/, SCRIPT],
  [/^## *template: *jinja/i, TEMPLATE],
  [/^#(cloud-config-archive|cloud-config-jsonp|cloud-boothook|include|part-handler)/i, UNTYPED],
  [/^#cloud-config/i, CLOUD_CONFIG],
  [/^(content-type|mime-version):/i, MULTIPART],
];

/** Reads and checks one part. If it cannot be read at all, there is only an error. */
export function readPart(section: Section, input: Text | Mapping, origin: Origin): Findings & { part?: Part } {
  const placed = (problems: readonly Problem[]) => problems.map((problem) => ({ ...origin, ...problem }));
  try {
    const part = isMapping(input) ? { origin, document: input } : fromText(section, input, origin);
    if ("document" in part && isTooDeep(part.document)) throw new LxdcdkError(TOO_DEEP);
    const { errors, warnings } = check(section, part);
    return { part, errors: placed(errors), warnings: placed(warnings) };
  } catch (error) {
    if (!LxdcdkError.is(error)) throw error;
    return { errors: placed(error.problems), warnings: [] };
  }
}

function fromText(section: Section, saved: Text, origin: Origin): Part {
  const bytes = literalBytes(saved);
  if (bytes > MAX_BYTES) throw new LxdcdkError(tooLarge(bytes));
  const text = clean(saved);
  const [first] = piecesOf(text);
  if (isToken(first)) return { origin, type: UNTYPED, text };
  const type =
    section === "network-config" ? undefined : TYPE_BY_FIRST_LINE.find(([line]) => line.test(first ?? ""))?.[1];
  if (type !== undefined && type !== CLOUD_CONFIG) return { origin, type, text };

  const document = readYaml(text) ?? {};
  const headed = type === CLOUD_CONFIG || section === "network-config";
  if (!isMapping(document)) {
    const mend = 'Start it with "#cloud-config", "#!" for a script, or "## template: jinja".';
    throw new LxdcdkError(
      headed ? "This must be a YAML mapping." : { message: "cloud-init would not know what this text is.", mend },
    );
  }
  if (typeof text !== "string") return { origin, document };
  // Without its header, cloud-init would ignore the document.
  return { origin, document, text: headed ? text : `#cloud-config\n${text}` };
}

function literalBytes(text: Text): number {
  return piecesOf(text).reduce((sum, piece) => sum + (typeof piece === "string" ? Buffer.byteLength(piece) : 0), 0);
}

/** Drops what editors and template strings add: a byte-order mark, CRLF, and blank lines before the header. */
function clean(text: Text): Text {
  return join(
    piecesOf(text).map((piece, index) => {
      if (typeof piece !== "string") return piece;
      const unix = piece.replaceAll("\r\n", "\n");
      if (index > 0) return unix;
      const start = unix.search(/\S|$/);
      // Indentation counts in YAML, but not before a comment or a header.
      return unix[start] === "#" ? unix.slice(start) : unix.replace(/^\ufeff/, "");
    }),
  );
}

/** A network-config may stand under a `network` key, as it does in netplan's files. */
export function unwrapped(document: Mapping): Mapping {
  return Object.keys(document).length === 1 && isMapping(document.network) ? document.network : document;
}

function check(section: Section, part: Part): Findings {
  const { field } = part.origin;
  if ("document" in part) {
    return section === "network-config"
      ? checkNetworkConfig(unwrapped(part.document), field)
      : checkCloudConfig(part.document, field);
  }
  if (part.type === TEMPLATE && holdsSecret(part.text)) {
    throw new LxdcdkError({
      message: "A secret cannot stand in a Jinja template, which would interpret it.",
      mend: "Move it to a CloudInit of its own on the same instance.",
    });
  }
  return { errors: [], warnings: part.type === SCRIPT ? checkShell(part.text, field) : [] };
}
