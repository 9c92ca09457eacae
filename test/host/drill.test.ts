import { expect, it } from "vitest";
import { Deployer } from "../support/deployer.js";
import { drill } from "../support/drill.js";
import { describeHost } from "../support/host.js";
import { newFolder } from "../support/shop.js";

describeHost("the drill", (server) => {
  // The other files need this host, so it loses the stack with its pool, and not its daemon.
  it("gets the data back on ZFS after a bad migration, and after the loss of the pool", async () => {
    await drill(server, { driver: "zfs", size: "1GiB" }, newFolder(server), async (app) => {
      await app.destroy();
      expect(await server.api("GET", "/1.0/storage-pools")).not.toContain("/1.0/storage-pools/drill-tank");
      return server;
    });
    await new Deployer({ env: server.sandbox.env }, "drill").destroy();
  });
});
