import type { Kind } from "../kind.js";

export const NETWORKING_KINDS: readonly Kind[] = [];
