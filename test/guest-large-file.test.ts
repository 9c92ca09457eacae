import { randomBytes } from "node:crypto";
import { appendFileSync, renameSync, rmSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { execute } from "../packages/lxd/src/sandbox/execute.js";
import { useCli } from "./support/cli.js";
import { startProxy } from "./support/proxy.js";
import { describeOneServer } from "./support/servers.js";

const cli = useCli();
/** More than the memory that is allowed, so that holding the file whole cannot pass. */
const MEBIBYTES = Number(process.env.LXDCDK_TEST_FILE_MIB ?? 200);
const MOST_BYTES_OF_MEMORY = 200e6;

const APP = `
import { App, Container, GuestFile, Stack } from "lxdcdk";
const app = new App();
const container = new Container(new Stack(app, "big"), "big", { image: "busybox" });
new GuestFile(container, "data", { path: "/srv/data.bin", source: "data.bin" });
app.synth();
`;
const REPORT_MEMORY = `process.on("exit", () => require("fs").writeFileSync("peak", String(process.resourceUsage().maxRSS * 1024)));`;

describeOneServer("lxd", "a large file", (server) => {
  it("is streamed from a synthesis that was moved away from its source, and compared in the guest", async ({
    annotate,
  }) => {
    const author = cli.folder({ "main.ts": APP });
    author.write("data.bin", randomBytes(2 ** 20));
    const source = join(author.dir, "data.bin");
    truncateSync(source, (MEBIBYTES - 1) * 2 ** 20);
    appendFileSync(source, randomBytes(2 ** 20));
    const [sum] = (await execute(["md5sum", source])).split(" ");
    expect(await author.run("synth")).toMatchObject({ code: 0 });

    const env = { ...server.sandbox.env, NODE_OPTIONS: "--require ./report-memory.cjs" };
    const elsewhere = cli.folder({ "report-memory.cjs": REPORT_MEMORY }, env);
    renameSync(join(author.dir, "lxdcdk.out"), join(elsewhere.dir, "lxdcdk.out"));
    rmSync(source);
    for (const command of [
      ["deploy", "--yes"],
      ["diff", "--exit-code"],
    ]) {
      const { code, stdout, stderr } = await elsewhere.run(...command, "--app", "lxdcdk.out");
      expect(code, stdout + stderr).toBe(0);
      const peak = Number(elsewhere.read("peak"));
      await annotate(`${command[0]} of ${MEBIBYTES} MiB: ${Math.round(peak / 1e6)} MB of memory`);
      expect(peak).toBeLessThan(MOST_BYTES_OF_MEMORY);
    }
    expect(await server.sh("big", "md5sum </srv/data.bin")).toBe(`${sum}  -`);

    // The guest gives the checksum, so the file is not downloaded to see whether it has changed.
    const proxy = await startProxy(server.sandbox);
    onTestFinished(() => proxy.close());
    Object.assign(elsewhere.env, proxy.env);
    const exitCodeOfPlan = async () => (await elsewhere.run("diff", "--exit-code", "--app", "lxdcdk.out")).code;
    expect(await exitCodeOfPlan()).toBe(0);
    await server.sh("big", "printf edited | dd of=/srv/data.bin bs=1 seek=2000000 conv=notrunc");
    expect(await exitCodeOfPlan()).toBe(2);
    expect(proxy.requests.filter(({ url }) => url.includes("data.bin"))).toEqual([]);
  });
});
