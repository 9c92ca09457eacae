import { once } from "node:events";
import { request as plainRequest } from "node:http";
import { request as secureRequest } from "node:https";
import type { Socket } from "node:net";
import { LxdcdkError, splitList } from "@lxdcdk/core/manifest";
import ipaddr from "ipaddr.js";
import { ConnectionError, errorCode } from "../errors.js";

/** The proxy for a server, as `lxc` and `incus` read `HTTPS_PROXY` and `NO_PROXY`. Loopback never has one. */
export function proxyFor(server: URL, env: NodeJS.ProcessEnv): URL | undefined {
  const setting = env.HTTPS_PROXY || env.https_proxy;
  const host = server.hostname.replace(/^\[|\]$/g, "");
  const exceptions = ["localhost", "127.0.0.0/8", "::1", ...splitList(env.NO_PROXY || env.no_proxy || "")];
  if (!setting || exceptions.some((exception) => covers(exception.toLowerCase(), host))) return undefined;

  const text = setting.includes("://") ? setting : `http://${setting}`;
  const proxy = URL.canParse(text) ? new URL(text) : undefined;
  if (proxy?.protocol === "http:" || proxy?.protocol === "https:") return proxy;
  // The setting is not shown, since it could hold a password.
  throw new LxdcdkError({
    message: "HTTPS_PROXY is not the address of an HTTP proxy, which is the only kind that lxdcdk can use.",
    mend: `Correct it, or add ${host} to NO_PROXY.`,
  });
}

function covers(exception: string, host: string): boolean {
  if (ipaddr.isValidCIDR(exception) && ipaddr.isValid(host)) {
    const [address, range] = [ipaddr.parse(host), ipaddr.parseCIDR(exception)];
    return address.kind() === range[0].kind() && address.match(range);
  }
  const domain = ipaddr.isValid(exception) ? exception : exception.replace(/^\.|:\d+$|[[\]]/g, "");
  return exception === "*" || host === domain || host.endsWith(`.${domain}`);
}

/** Has a proxy open a connection to the server. */
export async function tunnel(proxy: URL, server: URL, seconds: number, signal: AbortSignal): Promise<Socket> {
  const path = `${server.hostname}:${server.port || 443}`;
  const login = Buffer.from(decodeURIComponent(`${proxy.username}:${proxy.password}`)).toString("base64");
  const headers = { host: path, ...(proxy.username && { "proxy-authorization": `Basic ${login}` }) };
  const request = proxy.protocol === "https:" ? secureRequest : plainRequest;
  const sent = request(proxy.origin, {
    method: "CONNECT",
    path,
    headers,
    signal,
    agent: false,
    timeout: seconds * 1000,
  });
  sent.on("timeout", () => sent.destroy(new Error("timed out"))).end();
  const failure = (what: string, cause?: unknown): ConnectionError =>
    new ConnectionError(
      {
        message: `The proxy ${proxy.host} did not connect to ${path} (${what}).`,
        mend: `Check HTTPS_PROXY, or add ${server.hostname} to NO_PROXY.`,
      },
      { cause },
    );
  const [response, socket] = await once(sent, "connect").catch((error: Error) => {
    throw failure(errorCode(error) ?? error.message, error);
  });
  if (response.statusCode === 200) return socket.setTimeout(0);
  socket.destroy();
  throw failure(`status ${response.statusCode}`);
}
