import { afterEach, beforeAll } from "vitest";
import { Deployer } from "./deployer.js";
import { type Fault, type FaultProxy, type Hook, startProxy } from "./proxy.js";
import type { TestServer } from "./servers.js";

/** What these daemons cannot do. Such requests are recorded, and never reach them. */
const HELD_BACK = /^\/1\.0\/(auth\/|storage-pools\/\w+\/buckets|instances\?(?!.*recursion)|images\?(?!.*recursion))/;

export function reply(metadata: unknown): Fault {
  return { reply: { status: 200, body: { type: "sync", status: "Success", status_code: 200, metadata } } };
}

export function refusal(status: number, error: string): Fault {
  return { reply: { status, body: { type: "error", error, error_code: status } } };
}

/** Makes the daemon look newer or older, by the API extensions in its greeting. */
export function advertising(extensions: { with?: string[]; without?: string[] }, otherwise?: Hook): Hook {
  const edit = (own: string[]) => [
    ...own.filter((each) => !extensions.without?.includes(each)),
    ...(extensions.with ?? []),
  ];
  return (request) =>
    request.url === "/1.0"
      ? { rewrite: ({ body }) => Object.assign(body.metadata, { api_extensions: edit(body.metadata.api_extensions) }) }
      : otherwise?.(request);
}

/** Sets a block of tests up to see the requests for what these daemons cannot do. `rig` is filled before they run. */
export function pretending(server: TestServer, secrets: Record<string, string> = {}) {
  const rig = {} as { proxy: FaultProxy; deployer: Deployer };
  beforeAll(async () => {
    rig.proxy = await startProxy(server.sandbox);
    const remotes = { oci: { address: "https://registry.invalid", protocol: "oci" } };
    rig.deployer = new Deployer({ env: { ...rig.proxy.env, ...secrets }, remotes }, "s");
    return () => rig.proxy.close();
  });
  afterEach(async () => {
    rig.proxy.reset();
    await new Deployer({ env: server.sandbox.env }, "s").destroy();
  });

  /** Adds extensions and qemu to the daemon's greeting, and answers for it with `answer`, or with an empty list. */
  function pretend(
    extensions: string[],
    answer: (call: string, body: any) => Fault | undefined = () => undefined,
    version?: string,
  ): void {
    rig.proxy.reset();
    rig.proxy.hook = ({ method, url, body, isWrite }) => {
      if (HELD_BACK.test(url)) return answer(`${method} ${url.split("?")[0]}`, body) ?? reply(isWrite ? null : []);
      if (url !== "/1.0") return undefined;
      return {
        rewrite({ body: { metadata } }) {
          metadata.api_extensions.push(...extensions);
          metadata.environment.driver = "lxc | qemu";
          if (version) metadata.environment.server_version = version;
        },
      };
    };
  }
  const calls = (): [string, any][] =>
    rig.proxy.writes
      .filter(({ url }) => HELD_BACK.test(url))
      .map(({ method, url, body }) => [`${method} ${url}`, body]);
  return { rig, pretend, calls };
}
