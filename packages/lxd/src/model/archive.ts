import type { Address } from "./address.js";
import type { Body } from "./body.js";

/** The server's export of an instance or a volume, in a backup. */
export interface Archive {
  /** The construct path. */
  readonly path: string;
  readonly address: Address;
  /** What a plan needs to know of the resource as it was: its markers, type, profiles and devices. */
  readonly body: Body;
  /** It is the file in `fromBackup`, of which a plan knows nothing. */
  readonly isOpaque?: true;
  readonly file: string;
  readonly size: number;
  readonly sha256: string;
}

/** A backup, as a plan sees it. */
export interface Backup {
  /** When it was made. */
  readonly time: string;
  /** The archives, with the absolute paths of their files. */
  readonly archives: readonly Archive[];
}
