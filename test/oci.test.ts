import { Container, Profile } from "@lxdcdk/core";
import { beforeAll, expect, it } from "vitest";
import { ALL_CONSENT, type Define, Deployer } from "./support/deployer.js";
import { startProxy } from "./support/proxy.js";
import { describeServers } from "./support/servers.js";

// No registry can be reached from here, so the proxy does to a new instance what Incus does for an OCI image.
describeServers("the keys that an image adds to an instance", (server) => {
  let deployer: Deployer;
  let brought: Record<string, string>;
  beforeAll(async () => {
    const proxy = await startProxy(server.sandbox);
    proxy.hook = ({ method, url, body }) => {
      if (url === "/1.0") return { rewrite: ({ body }) => body.metadata.api_extensions.push("instance_oci") };
      if (method !== "POST" || !url.startsWith("/1.0/instances?")) return undefined;
      return {
        async rewrite(reply) {
          await server.api("GET", `${reply.body.operation.split("?")[0]}/wait`);
          const path = `/1.0/instances/${body.name}`;
          const { expanded_config } = await server.api("GET", path);
          const added = Object.entries(brought).filter(([key]) => !(key in expanded_config));
          await server.api("PATCH", path, { config: Object.fromEntries(added) });
        },
      };
    };
    deployer = new Deployer({ env: proxy.env }, "s");
    return () => proxy.close();
  });

  const app =
    (name: string): Define =>
    (stack) => {
      const base = new Profile(stack, "base", { config: { "environment.MODE": "production" } });
      new Container(stack, "web", { name, image: "busybox", profiles: ["default", base], stopTimeout: 5 });
    };
  const configOf = async (name: string) => (await server.api("GET", `/1.0/instances/${name}`)).expanded_config;

  it("are no drift, also on a successor, and hide no profile's value", async () => {
    brought = { "environment.HOME": "/app", "environment.MODE": "debug" };
    await deployer.deploy(app("one"));
    expect(await configOf("one")).toMatchObject({ "environment.HOME": "/app", "environment.MODE": "production" });

    brought = { ...brought, "environment.PORT": "80" };
    await deployer.deploy(app("two"), { ...ALL_CONSENT, replace: ["s/web"] });
    expect(await configOf("two")).toMatchObject({ "environment.PORT": "80", "environment.MODE": "production" });
  });
});
