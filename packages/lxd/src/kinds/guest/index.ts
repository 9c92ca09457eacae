import type { Kind } from "../kind.js";

export const GUEST_KINDS: readonly Kind[] = [];
