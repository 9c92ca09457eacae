import type { SandboxServer } from "@lxdcdk/lxd/sandbox";
import { startServer, type TestServer } from "../support/servers.js";
import { describeEndpoint, encodeToken, type HttpsEndpoint } from "./https.js";
import { link } from "./link.js";
import { forwardInto } from "./ports.js";

export interface Cluster {
  readonly m1: TestServer;
  readonly m2: TestServer;
  readonly m3: TestServer;
  /** Opens a way from the test process to m1's HTTPS address. */
  https(): Promise<HttpsEndpoint>;
  stop(): Promise<void>;
}

const PORT = 8443;

/** Starts the members m1, m2 and m3. Unless bare, each has the sandbox's usual pool, bridge, profile and image. */
export async function startCluster(flavor: SandboxServer, { bare = false } = {}): Promise<Cluster> {
  const starting = [bare, true, true].map((bare) => startServer({ server: flavor, bare }));
  const stop = async () => {
    const started = (await Promise.allSettled(starting)).filter((result) => result.status === "fulfilled");
    await Promise.all(started.map(({ value }) => value.sandbox.stop()));
  };
  try {
    const [m1, m2, m3] = (await Promise.all(starting)) as [TestServer, TestServer, TestServer];
    const [first, second, third] = (await link(m1.sandbox, m2.sandbox, m3.sandbox)) as [string, string, string];
    await m1.api("PATCH", "/1.0", { config: { "core.https_address": `${first}:${PORT}` } });
    await m1.api("PUT", "/1.0/cluster", { server_name: "m1", enabled: true });
    await join(m1, m2, "m2", second);
    await join(m1, m3, "m3", third);
    const https = async () => describeEndpoint(m1, await forwardInto(m1.sandbox, { host: first, port: PORT }));
    return { m1, m2, m3, https, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function join(leader: TestServer, member: TestServer, name: string, host: string): Promise<void> {
  const { config, environment } = await leader.api("GET", "/1.0");
  const { metadata } = await leader.api("POST", "/1.0/cluster/members", { server_name: name });
  await member.api("PUT", "/1.0/cluster", {
    server_name: name,
    enabled: true,
    server_address: `${host}:${PORT}`,
    cluster_address: config["core.https_address"],
    cluster_certificate: environment.certificate,
    [member.flavor === "lxd" ? "cluster_password" : "cluster_token"]: encodeToken({ server_name: name }, metadata),
  });
}
