import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { CONSUMERS, installConsumers } from "./support/consumers.js";
import { usePackage } from "./support/package.js";
import { describeOneServer } from "./support/servers.js";

const packed = usePackage();
const { root, run, write } = packed;

describeOneServer("lxd", "the installed package", (server) => {
  beforeAll(() => installConsumers(packed));

  it.each(CONSUMERS)("deploys with npx when installed from a $from", async ({ from, type }) => {
    const lxdcdk = (...args: string[]) => run(from, ["npx", "--no", "--", "lxdcdk", ...args], server.sandbox.env);
    const manifest = JSON.parse(readFileSync(join(root, from, "package.json"), "utf8"));
    write(from, { "package.json": { ...manifest, type } });
    await lxdcdk("deploy", "--yes");
    expect((await server.api("GET", `/1.0/instances/from-${from}`)).status).toBe("Running");

    write(from, { "package.json": { ...manifest, type: type ? undefined : "module" } });
    expect(await lxdcdk("deploy")).toContain("No changes.");
  });
});
