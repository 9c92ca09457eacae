import { ApiResource, Network, Output, Profile, Project } from "@lxdcdk/core";
import { expect, it } from "vitest";
import { conforms } from "./support/conformance.js";
import { type Define, Deployer } from "./support/deployer.js";
import { cleaningUp } from "./support/servers.js";

// These daemons have no placement groups, so collections that lxdcdk has classes for stand in for those.
cleaningUp.describeServers("API resources", (server) => {
  const deployer = (name: string) => new Deployer({ env: server.sandbox.env }, name);
  const rule = (port: string) => ({ action: "allow", state: "enabled", protocol: "tcp", destination_port: port });

  conforms(server, "an API resource with a list and config", {
    declare: (stack, edited) =>
      new ApiResource(stack, "web", {
        collection: "network-acls",
        spec: { ingress: [rule(edited ? "443" : "80")], config: { "user.count": edited ? 2 : 1 } },
      }),
    url: "/1.0/network-acls/web",
    created: { ingress: [{ destination_port: "80" }], config: { "user.count": "1" } },
    edited: { ingress: [{ destination_port: "443" }], config: { "user.count": "2" } },
    drift: { ingress: [rule("22")], config: { "user.other": "x" } },
    byHand: ["/1.0/network-acls", { name: "web" }],
  });

  it("may have no config, and give their fields to others", async () => {
    const { target } = await server.api("GET", "/1.0/images/aliases/busybox");
    const site = deployer("alias");
    const { outputs } = await site.deploy((stack) => {
      const spec = { target, description: "Small" };
      const alias = new ApiResource(stack, "tiny", { collection: "images/aliases", name: "my/tiny", spec });
      new Output(stack, "type", { value: alias.fieldValue("type") });
    });
    expect(outputs[0]?.value).toBe("container");
    await site.destroy();
    expect(await server.api("GET", "/1.0/images/aliases")).toHaveLength(1);
  });

  it("come after what they lie below, and go before it, also in a destroy without the code", async () => {
    const site = deployer("order");
    const app: Define = (stack) => {
      const project = new Project(stack, "team");
      new ApiResource(stack, "base", { collection: "profiles", project, spec: { config: { "limits.cpu": 1 } } });
      new ApiResource(stack, "forward", {
        collection: "networks/apinet/forwards",
        name: "192.0.2.9",
        nameField: "listen_address",
        holdsData: true,
      });
      new Network(stack, "apinet", { ipv4: { address: "10.98.0.1/24" }, ipv6: "none" });
    };
    await site.deploy(app);
    const paths = (await site.destroy()).changes.map(({ path, impact }) => `${path} ${impact}`);
    expect(paths).toContain("order/forward data-loss");
    expect(paths.indexOf("order/forward data-loss")).toBeLessThan(paths.indexOf("order/apinet none"));
  });

  it("are kept when their class takes their place, and the other way round", async () => {
    const site = deployer("swap");
    const config = { "limits.cpu": 1 };
    const plain: Define = (stack) => new ApiResource(stack, "small", { collection: "profiles", spec: { config } });
    const typed: Define = (stack) => new Profile(stack, "small", { config });
    await site.deploy(plain);
    for (const app of [typed, plain]) {
      await site.deploy(app, { adopt: ["swap/small"] });
      expect((await server.api("GET", "/1.0/profiles/small")).config).toMatchObject({ "limits.cpu": "1" });
      expect((await site.plan(app)).changes).toEqual([]);
    }

    const both: Define = (stack) => [plain(stack), new Profile(stack, "again", { name: "small" })];
    await expect(site.plan(both)).rejects.toThrow("swap/again declares the same resource");
    const moved: Define = (stack) =>
      new ApiResource(stack, "tiny", { collection: "profiles", movedFrom: "swap/small" });
    expect((await site.plan(moved)).notices).toMatchObject([{ mend: 'To keep it, set name: "small".' }]);
    await site.destroy();
  });

  it("are refused in the plan where the server lacks the collection", async () => {
    const app: Define = (stack) => new ApiResource(stack, "spread", { collection: "placement-groups" });
    await expect(deployer("lacks").plan(app)).rejects.toThrow('This server has no collection "placement-groups".');
  });
});
