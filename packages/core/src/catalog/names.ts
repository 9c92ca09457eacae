/** The names that the servers accept for one kind of thing. */
export interface NameRule {
  readonly pattern: RegExp;
  /** Completes "It must …". */
  readonly must: string;
  /** The characters that `pattern` refuses though a server may hold a name with them. The importer skips such names. */
  readonly forbidden?: RegExp;
}

/** For instances and ACLs. */
export const HOST_NAME: NameRule = {
  pattern: /^(?!\d+$)[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/i,
  must: "be 1 to 63 letters, digits and hyphens, not all digits, with no hyphen at either end",
};

export const INTERFACE_NAME: NameRule = {
  pattern: /^(?!\.\.$)[\w.-]{2,15}$/,
  must: 'be 2 to 15 letters, digits, "-", "_" and ".", since it names a host interface',
};

export const PATH_SEGMENT: NameRule = {
  pattern: /^(?!\.\.?$)[^/\p{Cc}]{1,255}$/u,
  must: 'be 1 to 255 characters without "/", and not "." or ".."',
};

/** `characters` is the inside of a regular expression's character class, and `words` names them. */
function pathSegmentWithout(characters: string, words: string): NameRule {
  return {
    pattern: new RegExp(String.raw`^(?!\.\.?$)[^/${characters}\p{Cc}]{1,255}$`, "u"),
    must: `be 1 to 255 characters without ${words}, and not "." or ".."`,
    forbidden: new RegExp(`[${characters}]`),
  };
}

export const SINGLE_WORD = pathSegmentWithout("\\s", 'spaces or "/"');

// The servers accept a "%", and then cannot find the snapshot again.
export const SNAPSHOT_NAME = pathSegmentWithout("\\s?+%", 'spaces, "/", "?", "+" or "%"');

export const PEER_NAME: NameRule = {
  pattern: new RegExp(`(?!(in|ex)ternal$)${HOST_NAME.pattern.source}`, "i"),
  must: `${HOST_NAME.must}, and not "internal" or "external"`,
};

export const IMAGE_ALIAS: NameRule = {
  pattern: /^(?![\da-f]{12,64}$)(?!(.*\/)?\.{0,2}(\/|$))[^:\s\p{Cc}]{1,255}$/u,
  must: 'have no spaces or ":", no empty, "." or ".." part between slashes, and not look like a fingerprint',
  forbidden: /[\s:]/,
};

export const BUCKET_NAME: NameRule = {
  pattern: /^[a-z\d][a-z\d.-]{2,62}$/,
  must: 'be 3 to 63 lower-case letters, digits, "." and "-", and start with a letter or a digit',
};

export const CLUSTER_GROUP_NAME: NameRule = {
  pattern: /^(?!(\.\.?|\*)$)(?!@)[^/_'"\s\p{Cc}]{1,64}$/u,
  must: 'be 1 to 64 characters without spaces, quotes, "_" or "/", not start with "@", and not be "*", "." or ".."',
};

export const AUTH_GROUP_NAME: NameRule = {
  pattern: /^(?!\.\.?$)[^/:\p{Cc}]+$/u,
  must: 'have no "/" or ":", and not be "." or ".."',
};

export const NOT_EMPTY: NameRule = { pattern: /./s, must: "not be empty" };

export const PROJECT_NAME: NameRule = {
  pattern: /^(?!(\.\.?|\*)$)[^/_'"\s\p{Cc}]+$/u,
  must: 'have no spaces, quotes, "_" or "/", and not be "*", "." or ".."',
};

export const DEVICE_NAME: NameRule = {
  pattern: /^(?!\.)[\w/.:-]{1,63}$/,
  must: 'be 1 to 63 letters, digits, "-", "_", ".", ":" and "/", with no dot at the start',
};

/** For stacks and apps. */
export const STACK_NAME: NameRule = {
  pattern: /^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.-]{0,127}$/u,
  must: 'be 1 to 128 letters, digits, "-", "_" and ".", with no hyphen or dot at the start',
};
