/** A line for `sh`, or a program and its arguments, which no shell interprets. */
export type CloudCommand = string | readonly string[];

/** A `#cloud-config` document, spelt as cloud-init spells it. Modules that are not listed here can be given too. */
export interface CloudConfig {
  /** The short host name. @default the instance's name */
  readonly hostname?: string;
  /** The fully qualified host name. @default none */
  readonly fqdn?: string;
  /** A zone such as `Europe/Berlin`. @default the image's */
  readonly timezone?: string;
  /** A locale such as `C.UTF-8`. @default the image's */
  readonly locale?: string | boolean;
  /** Refreshes the package index. @default only if there is something to install */
  readonly package_update?: boolean;
  /** Upgrades the installed packages. @default false */
  readonly package_upgrade?: boolean;
  /** Reboots if an upgrade asks for it. @default false */
  readonly package_reboot_if_required?: boolean;
  /** Packages to install: names, pairs of name and version, or lists by package manager. @default none */
  readonly packages?: readonly (string | readonly [string, string] | Readonly<Record<string, readonly unknown[]>>)[];
  /** Files to write. @default none */
  readonly write_files?: readonly CloudFile[];
  /** Commands for early in every boot. @default none */
  readonly bootcmd?: readonly CloudCommand[];
  /** Commands for the end of the first boot. @default none */
  readonly runcmd?: readonly CloudCommand[];
  /** Users to create. `"default"` stands for the image's own user. @default ["default"] */
  readonly users?: readonly (string | CloudUser)[];
  /** Groups to create, by name or with their members. @default none */
  readonly groups?: readonly (string | Readonly<Record<string, string | readonly string[]>>)[];
  /** Public keys for the image's own user. @default none */
  readonly ssh_authorized_keys?: readonly string[];
  /** Whether sshd accepts passwords. @default as the image has it */
  readonly ssh_pwauth?: boolean;
  /** Refuses logins as root. @default true */
  readonly disable_root?: boolean;
  readonly [module: string]: unknown;
}

/** An entry of `write_files`. */
export interface CloudFile {
  /** Where to write it. */
  readonly path: string;
  /** What to write. @default "" */
  readonly content?: string;
  /** Where the guest downloads the content. @default none */
  readonly source?: { readonly uri: string; readonly headers?: Readonly<Record<string, string>> };
  /** `user:group`. @default "root:root" */
  readonly owner?: string;
  /** An octal mode, as a string. @default "0644" */
  readonly permissions?: string;
  /** How `content` is encoded. @default "text/plain" */
  readonly encoding?: (typeof FILE_ENCODINGS)[number];
  /** Adds to the file instead of replacing it. @default false */
  readonly append?: boolean;
  /** Writes it after users are created and packages installed. @default false */
  readonly defer?: boolean;
}

export const FILE_ENCODINGS = [
  "text/plain",
  "b64",
  "base64",
  "gz",
  "gzip",
  "gz+b64",
  "gz+base64",
  "gzip+b64",
  "gzip+base64",
] as const;

/** An entry of `users`. */
export interface CloudUser {
  /** The login name. */
  readonly name: string;
  /** Supplementary groups. @default none */
  readonly groups?: string | readonly string[];
  /** The login shell. @default the image's */
  readonly shell?: string;
  /** Rules for sudoers, such as `ALL=(ALL) NOPASSWD:ALL`. @default none */
  readonly sudo?: string | readonly string[] | null;
  /** Public keys that may log in. @default none */
  readonly ssh_authorized_keys?: readonly string[];
  /** The hash of the password. @default none */
  readonly hashed_passwd?: string;
  /** Refuses logins by password. @default true */
  readonly lock_passwd?: boolean;
  /** Makes a system account, without a home. @default false */
  readonly system?: boolean;
  /** The user id. @default the next free one */
  readonly uid?: number;
  readonly [option: string]: unknown;
}
