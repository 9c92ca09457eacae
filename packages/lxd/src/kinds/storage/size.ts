import { configField, shrinks, textAt } from "../../model/fields.js";
import { type Proposals, refuse } from "../../provider/proposal.js";
import { isNew, type Resource } from "../../provider/resource.js";
import { DEFAULT_BLOCK_SIZE } from "./drivers.js";

// Changes to the size of a volume.

const isBlock = ({ after }: Resource): boolean => after?.get("content_type") === "block";

/** The file system of a volume that has a block device to itself. */
const fileSystemOf = ({ before }: Resource): string | undefined => textAt(before, configField("block.filesystem"));

function getsSmaller(resource: Resource): boolean {
  const size = resource.edits.find(({ id }) => id === configField("size"));
  const isDevice = isBlock(resource) || fileSystemOf(resource) !== undefined;
  return size !== undefined && shrinks({ ...size, before: size.before ?? (isDevice ? DEFAULT_BLOCK_SIZE : undefined) });
}

export function* reviewSize(resource: Resource): Proposals {
  const size = resource.edits.find(({ id }) => id === configField("size"));
  if (!size || isNew(resource)) return;
  const subject = isBlock(resource) ? "A block volume" : fileSystemOf(resource) === "xfs" && "A volume with XFS";
  if (subject && (getsSmaller(resource) || (isBlock(resource) && size.after === undefined))) {
    const message = `${subject} cannot shrink from ${size.before ?? DEFAULT_BLOCK_SIZE}.`;
    yield refuse({ field: "size", message, mend: "Declare that size or a larger one." });
  } else if (getsSmaller(resource)) {
    const note = `shrinks: ${fileSystemOf(resource) ? "this fails" : "writes fail"} if the data no longer fits`;
    yield { edits: resource.edits.map((edit) => (edit === size ? { ...edit, note } : edit)) };
  }
}

/** Whether the server changes its size only while nothing running mounts it. */
export function resizesOffline(volume: Resource): boolean {
  return isBlock(volume) || (fileSystemOf(volume) !== undefined && getsSmaller(volume));
}
