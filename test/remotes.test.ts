import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { type AddressInfo, connect as connectTcp } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { apiPath, type ConnectOptions, exec, type RemoteSettings, Remotes } from "@lxdcdk/lxd/client";
import { afterAll, afterEach, beforeAll, beforeEach, expect, it, onTestFinished } from "vitest";
import { execute } from "../packages/lxd/src/sandbox/execute.js";
import { type Certificate, enableHttps, type HttpsEndpoint, makeCertificate, trust, trustToken } from "./rigs/https.js";
import { exposeTo } from "./rigs/ports.js";
import { describeServers, startServer, type TestServer } from "./support/servers.js";

describeServers("remotes", (server) => {
  const prefix = server.flavor.toUpperCase();
  const opened: Remotes[] = [];
  let endpoint: HttpsEndpoint;
  let other: TestServer;
  let otherEndpoint: HttpsEndpoint;
  let trusted: Certificate;
  let folder: string;

  /** The variables of a machine with nothing but an empty client folder. */
  const machine = () => ({ [`${prefix}_CONF`]: folder, [`${prefix}_GLOBAL_CONF`]: join(folder, "global") });
  const remotesWith = (options: ConnectOptions) => {
    opened.push(new Remotes({ ...options, env: { ...machine(), ...options.env } }));
    return opened.at(-1)!;
  };
  const connect = (settings: RemoteSettings) => remotesWith({ remotes: { prod: settings } }).connect("prod");
  const credentials = () => ({ clientCertificate: trusted.certFile, clientKey: trusted.keyFile });
  const pinned = () => ({ address: endpoint.url, serverFingerprint: endpoint.fingerprint });
  const certificates = async (on = server) => (await on.api("GET", "/1.0/certificates")).length;
  const failure = (attempt: Promise<unknown>) => attempt.then(() => "connected").catch((error) => error.message);

  beforeAll(async () => {
    other = await startServer({ server: server.flavor, bare: true });
    [endpoint, otherEndpoint, trusted] = await Promise.all([
      enableHttps(server),
      enableHttps(other),
      makeCertificate(server),
    ]);
    await trust(server, trusted);
  });
  beforeEach(() => {
    folder = mkdtempSync(join(server.sandbox.dir, "client-"));
  });
  afterEach(() => Promise.all(opened.splice(0).map((remotes) => remotes.close())));
  afterAll(() => other?.sandbox.stop());

  it("uses the remote, project and certificates that the server's own client set up", async () => {
    await server.api("POST", "/1.0/projects", { name: "team" });
    const program = server.flavor === "lxd" ? "lxc" : "incus";
    const cli = (...args: string[]) => execute([program, ...args], { env: { ...server.sandbox.env, ...machine() } });
    writeFileSync(join(folder, "config.yml"), "default-remote: local\n");
    await cli("remote", "add", "prod", await trustToken(server, "own-client"));
    await cli("remote", "switch", "prod");
    await cli("project", "switch", "team");
    const client = await remotesWith({}).connect();
    expect(client).toMatchObject({ remote: "prod", defaultProject: "team", server: { id: endpoint.fingerprint } });

    writeFileSync(join(folder, "servercerts/prod.crt"), otherEndpoint.certificate);
    expect(await failure(remotesWith({}).connect())).toMatch(/not the one expected.*servercerts\/prod.crt says/);
  });

  it("enrols once with a token, and says so when the token is spent", async () => {
    const token = await trustToken(server, "ci");
    const before = await certificates();
    const env = { LXDCDK_REMOTE_MY_CI_ADDRESS: endpoint.url, LXDCDK_REMOTE_MY_CI_TRUST_TOKEN: `${token}\r\n` };
    for (const _ of ["first", "second"]) {
      expect((await remotesWith({ env }).connect("my-ci")).server.id).toBe(endpoint.fingerprint);
    }
    expect(await certificates()).toBe(before + 1);
    expect(statSync(join(folder, "client.key")).mode & 0o777).toBe(0o600);
    const withoutToken = remotesWith({ env: { ...env, LXDCDK_REMOTE_MY_CI_TRUST_TOKEN: "" } });
    expect((await withoutToken.connect("my-ci")).server.id).toBe(endpoint.fingerprint);

    rmSync(folder, { recursive: true });
    const message = await failure(remotesWith({ env }).connect("my-ci"));
    expect(message).toMatch(/token for remote "my-ci" is spent/);
    expect(message).not.toContain(token);
  });

  it("makes a certificate that the server's own client can use", async () => {
    await connect({ trustToken: await trustToken(server, "shared") });
    writeFileSync(join(folder, "config.yml"), `remotes:\n  prod:\n    addr: ${endpoint.url}\n`);
    const program = server.flavor === "lxd" ? "lxc" : "incus";
    const info = await execute([program, "query", "prod:/1.0"], { env: { ...server.sandbox.env, ...machine() } });
    expect(JSON.parse(info).auth).toBe("trusted");
  });

  it("enrols with two servers at once under one certificate", async () => {
    const [a, b] = [await trustToken(server, "both"), await trustToken(other, "both")];
    for (const _ of ["first", "second"]) {
      const remotes = remotesWith({ remotes: { a: { trustToken: a }, b: { trustToken: b } } });
      const clients = await Promise.all([remotes.connect("a"), remotes.connect("b")]);
      expect(clients.map((client) => client.server.id)).toEqual([endpoint.fingerprint, otherEndpoint.fingerprint]);
    }
  });

  it("does not send a token to a server that it does not name", async () => {
    // The server would accept this token, were it sent: it checks only the secret.
    const genuine = JSON.parse(atob(await trustToken(other, "astray")));
    const token = btoa(JSON.stringify({ ...genuine, fingerprint: endpoint.fingerprint }));
    const before = await certificates(other);
    for (const serverFingerprint of [undefined, otherEndpoint.fingerprint]) {
      const message = await failure(connect({ address: otherEndpoint.url, trustToken: token, serverFingerprint }));
      expect(message).toContain(`is ${otherEndpoint.fingerprint}, but its trust token says ${endpoint.fingerprint}`);
    }
    expect(await certificates(other)).toBe(before);
    expect(existsSync(join(folder, "servercerts"))).toBe(false);
  });

  it("tries each address in a token", async () => {
    const genuine = JSON.parse(atob(await trustToken(server, "roaming")));
    const addresses = [`127.0.0.1:${otherEndpoint.port}`, ...genuine.addresses];
    const client = await connect({ trustToken: btoa(JSON.stringify({ ...genuine, addresses })) });
    expect(client.url).toBe(endpoint.url);
  });

  it("takes certificates from any path or as text, however they were saved", async () => {
    const saved = (name: string, pem: string) => {
      writeFileSync(join(folder, name), `\uFEFF${pem.replaceAll("\n", "\r\n")}`);
      return join(folder, name);
    };
    const client = await connect({
      address: "127.0.0.1",
      port: endpoint.port,
      clientCertificate: saved("a.pem", trusted.cert),
      clientKey: trusted.key,
      serverCertificate: saved("b.pem", endpoint.certificate),
    });
    // Each of these opens a connection of its own, which is checked again.
    const profiles = await Promise.all([1, 2, 3].map(() => client.get(apiPath(["profiles"]))));
    expect(profiles).toEqual(Array(3).fill(["/1.0/profiles/default"]));
  });

  it("trusts no server blindly, and shows the fingerprint to check", async () => {
    const message = await failure(connect({ address: endpoint.url, ...credentials(), trustPassword: "hunter2" }));
    expect(message).toMatch(/is not trusted.*LXDCDK_REMOTE_PROD_SERVER_FINGERPRINT/);
    expect(message).toContain(endpoint.fingerprint);
  });

  it("trusts a server that the client's authority has signed for its address", async () => {
    writeFileSync(join(folder, "client.ca"), endpoint.certificate);
    expect((await connect({ address: endpoint.url, ...credentials() })).server.id).toBe(endpoint.fingerprint);
  });

  it("says when the server does not trust the client, or the key is another's", async () => {
    expect(await failure(connect(pinned()))).toMatch(/does not trust this client.*LXDCDK_REMOTE_PROD_TRUST_TOKEN/);
    const { key } = await makeCertificate(server);
    expect(await failure(connect({ ...pinned(), ...credentials(), clientKey: key }))).toMatch(/not a matching pair/);
  });

  it("enrols with the trust password where there is one, and never shows it", async () => {
    const message = await failure(connect({ ...pinned(), trustPassword: "hunter2" }));
    expect(message).toMatch(/refused the trust password/);
    expect(message).not.toContain("hunter2");
    if (server.flavor === "incus") return;
    await server.api("PATCH", "/1.0", { config: { "core.trust_password": "hunter2" } });
    const client = await connect({ ...pinned(), trustPassword: "hunter2" });
    expect(client.server.config["core.trust_password"]).toBe("true");
  });

  it("says when a bearer token is not accepted, and never shows it", async () => {
    const message = await failure(connect({ ...pinned(), ...credentials(), bearerToken: "abc.def.ghi" }));
    expect(message).toMatch(/does not accept the bearer token/);
    expect(message).not.toContain("abc.def");
  });

  it("runs operations and commands with a certificate that is restricted to one project", async () => {
    const project = "tenant";
    const config = { "features.images": "false", "features.profiles": "false" };
    await server.api("POST", "/1.0/projects", { name: project, config });
    const client = await connect({ trustToken: await trustToken(server, project, [project]), project });
    expect(client).toMatchObject({ defaultProject: project, server: { id: endpoint.fingerprint } });
    const source = { type: "image", alias: "busybox" };
    await client.write("POST", apiPath(["instances"], { project }), { name: "web", source });
    await client.write("PUT", apiPath(["instances", "web", "state"], { project }), { action: "start" });
    const result = await exec(client, { project, name: "web" }, { command: ["sh", "-c", "echo hello; exit 127"] });
    expect(result).toEqual({ exitCode: 127, output: "hello\n", timedOut: false });
  });

  it("gives a source from which a private or a public image is pulled", async () => {
    await trust(other, trusted);
    const remotes = remotesWith({
      remotes: {
        prod: { ...pinned(), ...credentials() },
        again: { address: `unix:${server.sandbox.socket}` },
        edge: { address: `unix:${other.sandbox.socket}` },
      },
    });
    const edge = await remotes.connect("edge");
    const { target } = await server.api("GET", "/1.0/images/aliases/busybox");
    expect(await remotes.imageSource("again:busybox", await remotes.connect("prod"))).toEqual({
      type: "image",
      alias: "busybox",
    });
    await expect(remotes.imageSource("prod:absent", edge)).rejects.toThrow('Remote "prod" has no image "absent".');

    const exposed = await exposeTo(other.sandbox, endpoint.port);
    onTestFinished(() => void exposed.close());
    const pull = async (image: string) => {
      const source = await remotes.imageSource(image, edge);
      expect(await edge.write("POST", apiPath(["images"]), { source })).toMatchObject({ fingerprint: target });
      await edge.write("DELETE", apiPath(["images", target]));
      return source;
    };
    expect(await pull("prod:busybox")).toMatchObject({ fingerprint: target, secret: expect.any(String) });
    await server.api("PATCH", `/1.0/images/${target}`, { public: true });
    expect(await pull("again:busybox")).toMatchObject({ alias: "busybox", server: endpoint.url });
  });

  it("reaches a server through HTTPS_PROXY, which it gives a password but nothing of the server's", async () => {
    const requests: unknown[] = [];
    const proxy = createServer().on("connect", ({ url, headers }, client) => {
      requests.push([url, headers["proxy-authorization"]]);
      if (!headers["proxy-authorization"]) return void client.end("HTTP/1.1 407 No\r\n\r\n");
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      pipeline(client, connectTcp(endpoint.port, "127.0.0.1"), client, () => {});
    });
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void proxy.close());
    const through = (login: string) => {
      const env = { HTTPS_PROXY: `http://${login}127.0.0.1:${(proxy.address() as AddressInfo).port}` };
      return remotesWith({ env, remotes: { prod: { ...pinned(), ...credentials(), address: "lxd.invalid" } } }).connect(
        "prod",
      );
    };
    expect((await through("me:p%40ss@")).server.id).toBe(endpoint.fingerprint);
    expect(requests).toEqual([["lxd.invalid:8443", `Basic ${btoa("me:p@ss")}`]]);
    expect(await failure(through(""))).toMatch(/proxy .* did not connect to lxd.invalid:8443 \(status 407\)/);
  });

  it("says how to get a token for a remote that signs in through a browser", async () => {
    writeFileSync(join(folder, "config.yml"), `remotes:\n  prod:\n    addr: ${endpoint.url}\n    auth_type: oidc\n`);
    const advice =
      server.flavor === "lxd" ? "lxc auth identity create prod:tls/NAME" : "incus config trust add prod:NAME";
    expect(await failure(connect({ serverFingerprint: endpoint.fingerprint }))).toContain(advice);
  });
});
