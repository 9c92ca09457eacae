import { expect, it, onTestFinished, vi } from "vitest";
import { type AppFolder, type CliProcess, useCli } from "./support/cli.js";
import { startProxy } from "./support/proxy.js";
import { describeOneServer } from "./support/servers.js";

const cli = useCli();

/** Its command waits for as long as the guest has a file named after the version. */
const MAIN = `import { App, Container, GuestCommand, GuestFile, Stack } from "lxdcdk";
const app = new App();
const name = process.env.NAME!;
const version = app.node.tryGetContext("v");
const web = new Container(new Stack(app, name), "web", { name, image: "busybox" });
const conf = new GuestFile(web, "conf", { path: "/conf", content: version });
const script = "v=$(cat /conf); echo loading $v; while [ -e /hold$v ]; do sleep 0.1; done; echo $v >>/log";
new GuestCommand(web, "load", { command: ["sh", "-c", script], triggers: [conf] });
new GuestFile(web, "last", { path: "/last", content: version });
app.synth();
`;

describeOneServer("incus", "the holder of a lease", (server) => {
  const deploy = (app: AppFolder, version: string, ...flags: string[]) =>
    app.start("deploy", "--yes", "--context", `v=${version}`, ...flags);
  /** Deploys version 1, and starts a deploy of version 2 that stays in its command. */
  async function holding(name: string, env = server.sandbox.env): Promise<[AppFolder, CliProcess]> {
    const app = cli.folder({ "main.ts": MAIN }, { ...server.sandbox.env, NAME: name });
    expect(await deploy(app, "1").result).toMatchObject({ code: 0 });
    await server.sh(name, "touch /hold2; : >/log");
    const holder = deploy(cli.folder({ "main.ts": MAIN }, { ...env, NAME: name }), "2");
    onTestFinished(() => void holder.child.kill("SIGKILL"));
    await holder.printed("│ loading 2");
    return [app, holder];
  }

  it("is waited for by a second run, which then has nothing left to do", async () => {
    const [app, holder] = await holding("twice");
    const impatient = await deploy(app, "3", "--lock-timeout", "0").result;
    expect(impatient).toMatchObject({ code: 1, stderr: expect.stringContaining(`(process ${holder.child.pid})`) });
    const second = deploy(app, "2");
    await second.printed("Waiting for up to 600 s.");
    await server.sh("twice", "rm /hold2");
    expect(await holder.result).toMatchObject({ code: 0 });
    expect(await second.result).toMatchObject({ code: 0, stdout: "No changes.\n" });
    expect(await server.sh("twice", "cat /log")).toBe("2");
  });

  it("holds up nobody on its host once it is killed", async () => {
    const [app, holder] = await holding("killed");
    holder.child.kill("SIGKILL");
    await holder.result;
    expect(await deploy(app, "3", "--lock-timeout", "0").result).toMatchObject({ code: 0 });
    expect(await server.sh("killed", "cat /log /last")).toBe("3\n3");
  });

  it("is taken over while it is stopped, and starts no write when it wakes", async () => {
    const proxy = await startProxy(server.sandbox);
    onTestFinished(() => proxy.close());
    const [app, holder] = await holding("asleep", proxy.env);
    holder.child.kill("SIGSTOP");
    expect(await deploy(app, "3", "--lock-timeout", "30").result).toMatchObject({ code: 0 });
    await server.sh("asleep", "rm /hold2");
    proxy.reset();
    holder.child.kill("SIGCONT");
    expect(await holder.result).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("This run has lost its lease"),
    });
    expect(proxy.requests.filter(({ isWrite, isLeaseWrite }) => isWrite || isLeaseWrite)).toEqual([]);
    expect(await app.run("diff", "--exit-code", "--context", "v=3")).toMatchObject({ code: 0 });
  });

  it("stops once its lease is broken", async () => {
    const proxy = await startProxy(server.sandbox);
    onTestFinished(() => proxy.close());
    const [app, holder] = await holding("broken", proxy.env);
    const empty = cli.folder({}, server.sandbox.env);
    expect((await empty.run("unlock", "broken")).stdout).toMatch(
      /^Broke the lease of stack "broken", which was held by /,
    );
    proxy.reset();
    await vi.waitFor(() => expect(proxy.requests.some(({ isLeaseWrite }) => isLeaseWrite)).toBe(true), 20_000);
    expect((await empty.run("unlock", "broken", "--json")).stdout).toBe("[]\n");
    await server.sh("broken", "rm /hold2");
    expect(await holder.result).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("This run has lost its lease"),
    });
    expect(await server.sh("broken", "cat /last")).toBe("1");
    expect(await app.run("restart", "broken/nothing", "--context", "v=2")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("restart broken/nothing matches no instance"),
    });
    expect(await app.run("restart", "broken", "--yes", "--json", "--context", "v=2")).toMatchObject({ code: 0 });
  });
});
