import { once } from "node:events";
import { request } from "node:https";
import { json } from "node:stream/consumers";
import { connectSocket, exec } from "@lxdcdk/lxd/client";
import { beforeAll, beforeEach, expect, it, onTestFinished } from "vitest";
import { type Certificate, enableHttps, type HttpsEndpoint, makeCertificate, trust, trustToken } from "./rigs/https.js";
import { startImageDaemon, startSimplestreams } from "./rigs/image-server.js";
import { type FaultProxy, startProxy } from "./support/proxy.js";
import { describeServers } from "./support/servers.js";

async function call(endpoint: HttpsEndpoint, { cert, key }: Certificate, path: string, body?: object): Promise<any> {
  const options = { method: body ? "POST" : "GET", cert, key, ca: endpoint.certificate, agent: false };
  const [response] = await once(request(endpoint.url + path, options).end(JSON.stringify(body)), "response");
  return json(response);
}

describeServers("the test rigs", (server) => {
  let proxy: FaultProxy;
  beforeAll(async () => {
    proxy = await startProxy(server.sandbox);
    return () => proxy.close();
  });
  beforeEach(() => proxy.reset());

  const throughProxy = (...args: string[]) => {
    const variables = Object.entries(proxy.env).map(([name, value]) => `${name}=${value}`);
    return server.sandbox.run(["env", ...variables, server.flavor === "lxd" ? "lxc" : "incus", ...args]);
  };
  const profiles = async (): Promise<string[]> =>
    (await server.api("GET", "/1.0/profiles?recursion=1")).map(({ name }: any) => name);

  it("the proxy records writes and passes WebSockets on", async () => {
    await server.cli("launch", "busybox", "guest");
    const client = await connectSocket(proxy.socket);
    onTestFinished(() => client.close());
    const { output } = await exec(client, { project: "default", name: "guest" }, { command: ["hostname"] });
    expect(output).toBe("guest\n");
    expect(proxy.writes).toMatchObject([
      { url: "/1.0/instances/guest/exec?project=default", body: { command: ["hostname"] } },
    ]);
  });

  it("the proxy cuts before or after the daemon acts, and can stay dead", async () => {
    proxy.hook = ({ isWrite, body }) => (isWrite ? { cut: body.name, stayDead: body.name === "after" } : undefined);
    await expect(throughProxy("profile", "create", "before")).rejects.toThrow("EOF");
    await expect(throughProxy("profile", "create", "after")).rejects.toThrow("EOF");
    await expect(throughProxy("profile", "list")).rejects.toThrow(/unix.socket\/1.0|doesn't appear to be started/);
    expect(await profiles()).toEqual(["after", "default"]);
  });

  it("the proxy rewrites a reply, or stalls", async () => {
    const client = await connectSocket(proxy.socket);
    onTestFinished(() => client.close());
    proxy.hook = () => ({ rewrite: ({ body }) => Object.assign(body.metadata, { description: "changed" }) });
    expect(await client.get("/1.0/profiles/default")).toMatchObject({ name: "default", description: "changed" });

    proxy.hook = () => ({ stall: "after" });
    const write = client.write("POST", "/1.0/profiles", { name: "stalled" }).catch(() => "unanswered");
    await expect.poll(profiles, { timeout: 30_000 }).toContain("stalled");
    await client.close();
    expect(await write).toBe("unanswered");
  });

  it("HTTPS admits a restricted certificate and a token", async () => {
    const endpoint = await enableHttps(server);
    const tenant = await makeCertificate(server, "tenant");
    expect((await call(endpoint, tenant, "/1.0")).metadata.auth).toBe("untrusted");
    await server.api("POST", "/1.0/projects", { name: "p1" });
    await trust(server, tenant, ["p1"]);
    expect((await call(endpoint, tenant, "/1.0/projects")).metadata).toEqual(["/1.0/projects/p1"]);

    const newcomer = await makeCertificate(server, "newcomer");
    const field = server.flavor === "lxd" ? "password" : "trust_token";
    await call(endpoint, newcomer, "/1.0/certificates", { type: "client", [field]: await trustToken(server, "ci") });
    expect(await server.api("GET", `/1.0/certificates/${newcomer.fingerprint}`)).toMatchObject({ name: "ci" });
  });

  it.each([
    ["simplestreams", startSimplestreams],
    ["a second daemon", startImageDaemon],
  ])("%s serves an alias that moves", async (_name, start) => {
    const images = await start(server);
    onTestFinished(() => images.stop());
    const { url, certificate, protocol } = images;
    const source = { type: "image", mode: "pull", server: url, certificate, protocol, alias: "tiny" };
    const pull = async () => (await server.api("POST", "/1.0/images", { source })).metadata.fingerprint;

    const first = await images.publish("tiny");
    expect(await pull()).toBe(first);
    const second = await images.publish("tiny");
    expect(await pull()).toBe(second);
    expect(second).not.toBe(first);
    if ("downloads" in images) expect(images.downloads).toEqual([first, second]);
  });
});
