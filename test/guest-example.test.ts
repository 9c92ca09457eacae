import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { useCli } from "./support/cli.js";
import { REPOSITORY } from "./support/repository.js";
import { describeOneServer } from "./support/servers.js";

const cli = useCli();
const EXAMPLE = readFileSync(join(REPOSITORY, "examples/web-proxy/main.ts"), "utf8");

describeOneServer("incus", "the web proxy example", (server) => {
  it("serves pages through the proxy, and takes a new route with one reload and no restart", async () => {
    const app = cli.folder({ "main.ts": EXAMPLE }, server.sandbox.env);
    const succeed = async (...args: string[]): Promise<string> => {
      const { code, stdout, stderr } = await app.run(...args);
      expect(code, stdout + stderr).toBe(0);
      return stdout;
    };
    await succeed("deploy", "--yes");
    const url = await succeed("outputs", "--raw", "url");
    const page = (path: string) => server.sandbox.run(["busybox", "wget", "-Y", "off", "-qO-", url + path]);
    expect(await page("/shop/")).toBe("<h1>Welcome to the shop</h1>\n");
    expect(await page("/blog/")).toBe("<h1>Welcome to the blog</h1>\n");

    const reloads = async () => Number(await server.sh("proxy", "wc -l </var/reloads.log"));
    const lives = async () => [
      await server.sh("proxy", "pidof nc | tr ' ' '\\n' | sort -n | head -n 1"),
      (await server.api("GET", "/1.0/instances?recursion=1")).map((instance: any) => instance.last_used_at).sort(),
    ];
    const before = { reloads: await reloads(), lives: await lives() };

    app.write("main.ts", EXAMPLE.replace('"/blog/"', '"/news/"'));
    expect(await succeed("deploy", "--yes")).toMatch(/- │ \/blog\/ 10\.99\..*\n.*\+ │ \/news\/ 10\.99\./);
    expect(await page("/news/")).toBe("<h1>Welcome to the blog</h1>\n");
    await expect(page("/blog/")).rejects.toThrow("404");
    expect({ reloads: await reloads(), lives: await lives() }).toEqual({ ...before, reloads: before.reloads + 1 });
    await succeed("diff", "--exit-code");
  });
});
