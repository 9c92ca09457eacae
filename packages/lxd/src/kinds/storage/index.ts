import type { Kind } from "../kind.js";
import { image } from "./image.js";

export const STORAGE_KINDS: readonly Kind[] = [image];
