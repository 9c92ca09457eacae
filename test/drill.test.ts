import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { it, onTestFinished } from "vitest";
import { drill } from "./support/drill.js";
import { describeFlavors, startServer } from "./support/servers.js";

describeFlavors("the drill", (flavor) => {
  it("gets the data back after a bad migration, and after the loss of the server", async () => {
    const start = async () => {
      const server = await startServer({ server: flavor });
      onTestFinished(() => server.sandbox.stop());
      return server;
    };
    const [server, folder] = await Promise.all([start(), mkdtemp(join(tmpdir(), "lxdcdk-backup-"))]);
    onTestFinished(() => rm(folder, { recursive: true }));
    await drill(server, { driver: "dir" }, folder, async () => {
      await server.sandbox.stop();
      return start();
    });
  });
});
