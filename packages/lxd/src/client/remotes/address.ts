import { isIPv6 } from "node:net";
import { LxdcdkError } from "@lxdcdk/core/manifest";

const DEFAULT_PORT = 8443;

/** The path in a `unix:` address, which is empty for the local server; `undefined` for any other address. */
export function socketIn(address: string): string | undefined {
  return /^unix:(?:\/\/)?(.*)$/.exec(address)?.[1];
}

/** The `https://host:port` of an address as people write it. */
export function originOf(remote: string, address: string, port?: number | string): string {
  const host = address.trim().replace(/^https:\/\/|\/+$/gi, "");
  const text = `https://${isIPv6(host) ? `[${host}]` : host}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // The address is not shown, since it could hold a password.
  if (!url || url.href !== `${url.origin}/`) {
    throw new LxdcdkError({
      message: `The address of remote "${remote}" is not one that lxdcdk can use.`,
      mend: "Give a host, host:port, https://host:port, or unix: and a socket's path.",
    });
  }
  const chosen = Number(port ?? /:(\d+)$/.exec(text)?.[1] ?? DEFAULT_PORT);
  if (!Number.isInteger(chosen) || chosen < 1 || chosen > 65_535) {
    throw new LxdcdkError(`The port of remote "${remote}" must be a number from 1 to 65535.`);
  }
  return `https://${url.hostname}:${chosen}`;
}
