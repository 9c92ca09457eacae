import type { Kind } from "../kind.js";

export const SERVER_KINDS: readonly Kind[] = [];
