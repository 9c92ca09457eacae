import type { Body } from "../../model/body.js";
import { configKeyOf, labelOf } from "../../model/fields.js";
import { MARKER_KEY } from "../../model/marker.js";
import { type Proposals, refuse, requireAsset, requireExtension } from "../../provider/proposal.js";
import { type Desired, type DesiredResource, isNew, type Resource } from "../../provider/resource.js";

// The server lets nobody change the config of an ISO volume, so its marker is the last line of its description.

const LINE = `${MARKER_KEY}: `;

export function isIso({ after, before }: Resource): boolean {
  return (after ?? before)?.get("content_type") === "iso";
}

/** The SHA-256 of the ISO image that a volume is made from. */
export function isoOf({ manifest }: Desired): string | undefined {
  return (manifest.spec.source as { readonly asset?: string } | undefined)?.asset;
}

/** A volume as the server has it, with its marker where every other has one. */
export function withMarkerInConfig(body: Body): Body {
  const lines = body.content_type === "iso" ? (body.description ?? "").split("\n") : [];
  const last = lines.pop();
  if (!last?.startsWith(LINE)) return body;
  return { ...body, description: lines.join("\n"), config: { ...body.config, [MARKER_KEY]: last.slice(LINE.length) } };
}

export function withMarkerInDescription(body: Body): Body {
  const { [MARKER_KEY]: marker, ...config } = body.config ?? {};
  if (body.content_type !== "iso" || !marker) return body;
  return { ...body, config, description: [body.description, LINE + marker].filter(Boolean).join("\n") };
}

export function* reviewIso(resource: DesiredResource): Proposals {
  if (!isIso(resource)) return;
  const { desired, edits } = resource;
  for (const { id } of edits.filter(({ id }) => configKeyOf(id) !== undefined))
    yield refuse({ field: labelOf(id), message: "The server lets no one set the config of an ISO volume." });
  if (!isNew(resource)) return;
  const sha256 = isoOf(desired);
  if (sha256 === undefined)
    return yield refuse({ field: "iso", message: "An ISO volume needs the file to be made from." });
  yield* requireExtension(resource, "custom_volume_iso", "iso", "An ISO volume");
  yield* requireAsset(resource, sha256);
  yield { edits: edits.map((edit) => (edit.id === "source" ? { ...edit, virtual: true } : edit)) };
}
