import { Container, GuestCommand, Lifecycle, Project, type Stack, StoragePool, Volume } from "@lxdcdk/core";
import { Construct } from "constructs";
import { expect, it } from "vitest";
import { Deployer } from "./support/deployer.js";
import { usually } from "./support/servers.js";

usually("incus").describeServers("a library's construct", (server) => {
  it("is renamed in one line, and then moved to another stack, with its data and no second run of its commands", async () => {
    const service = (id: string, formerPath?: string) => (stack: Stack) => {
      const scope = new Construct(stack, id);
      const volume = new Volume(scope, "data", { pool: "default" });
      const environment = {
        POOL: StoragePool.fromName(scope, "default").configValue("source"),
        IMAGES: Project.fromName(scope, "default").configValue("features.images"),
      };
      const db = new Container(scope, "db", {
        image: "busybox",
        environment,
        mounts: { data: { volume, path: "/data" } },
      });
      new GuestCommand(db, "seed", { command: ["sh", "-c", "echo seeded >>/data/rows"] });
      if (formerPath) Lifecycle.of(formerPath.includes("/") ? scope : stack).movedFrom(formerPath);
    };
    const [shop, store] = ["shop", "store"].map((name) => new Deployer({ env: server.sandbox.env }, name));
    await shop!.deploy(service("api"));
    await shop!.deploy(service("orders", "shop/api"), { restart: ["**"] });
    await store!.deploy(service("orders", "shop"), { adopt: ["**"] });
    expect(await server.sh("orders-db", "cat /data/rows; echo $IMAGES")).toBe("seeded\ntrue");
    expect(await store!.withEngine((engine) => engine.list())).toMatchObject([{ name: "store" }]);
  });
});
