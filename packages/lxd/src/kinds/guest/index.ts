import type { Kind } from "../kind.js";
import { guestCommand } from "./command.js";
import { guestDirectory } from "./directory.js";
import { guestFile } from "./file.js";

export const GUEST_KINDS: readonly Kind[] = [guestDirectory, guestFile, guestCommand];
