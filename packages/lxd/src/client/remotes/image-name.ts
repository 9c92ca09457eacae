import { LxdcdkError } from "@lxdcdk/core/manifest";

export interface ImageName {
  /** Absent: the server that the instance is on. */
  readonly remote?: string;
  /** An alias, a fingerprint or an OCI reference. */
  readonly name: string;
}

/** Reads `[remote:]name`. Only the first colon counts, since an OCI reference has its own. */
export function parseImageName(image: string): ImageName {
  const colon = image.indexOf(":");
  if (image.trim() === "" || colon === 0 || /^\w+:\/\//.test(image)) {
    throw new LxdcdkError({
      message: `${JSON.stringify(image.replace(/\/\/.*@/s, "//"))} is not the name of an image.`,
      mend: 'Give an alias or a fingerprint, after a remote if it is elsewhere, as in "images:debian/12".',
    });
  }
  // As for the clients, "ubuntu:" alone is that remote's default image.
  return colon < 0 ? { name: image } : { remote: image.slice(0, colon), name: image.slice(colon + 1) || "default" };
}

/** Twelve digits are what the clients show of a fingerprint; fewer are more likely a word or a version. */
export function aliasOrFingerprint(name: string): { alias: string } | { fingerprint: string } {
  return /^[0-9a-f]{12,64}$/.test(name) ? { fingerprint: name } : { alias: name };
}
