import type { NameRule } from "../../validation/names.js";

// The servers accept a "%", and then cannot find the snapshot again.
export const SNAPSHOT_NAME: NameRule = {
  pattern: /^(?!\.\.?$)[^/?+%\s\p{Cc}]{1,255}$/u,
  must: 'be 1 to 255 characters without spaces, "/", "?", "+" or "%", and not "." or ".."',
};
