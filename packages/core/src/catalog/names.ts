/** The names that the servers accept for one kind of thing. */
export interface NameRule {
  readonly pattern: RegExp;
  /** Completes "It must …". */
  readonly must: string;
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

export const SINGLE_WORD: NameRule = {
  pattern: /^(?!\.\.?$)[^/\s\p{Cc}]{1,255}$/u,
  must: 'be 1 to 255 characters without spaces or "/", and not "." or ".."',
};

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

// The servers accept a "%", and then cannot find the snapshot again.
export const SNAPSHOT_NAME: NameRule = {
  pattern: /^(?!\.\.?$)[^/?+%\s\p{Cc}]{1,255}$/u,
  must: 'be 1 to 255 characters without spaces, "/", "?", "+" or "%", and not "." or ".."',
};
