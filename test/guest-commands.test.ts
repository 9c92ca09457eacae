import { Container, GuestCommand, type GuestCommandProps, GuestFile } from "@lxdcdk/core";
import type { ApplyEvent } from "@lxdcdk/lxd";
import { expect, it, onTestFinished } from "vitest";
import { type Define, Deployer, summaryOf } from "./support/deployer.js";
import { failuresOf, inside } from "./support/guest.js";
import { startProxy } from "./support/proxy.js";
import { usually } from "./support/servers.js";

const sh = (script: string) => ["sh", "-c", script];
const one = (props: GuestCommandProps) => inside((container) => new GuestCommand(container, "run", props));

usually("incus").describeServers("commands in a guest", (server) => {
  const deployer = (name: string) => new Deployer({ env: server.sandbox.env }, name);

  it("passes arguments untouched, and runs again only for a change, a trigger or a rebuild", async () => {
    const app = deployer("once");
    const words = ["two words", "$HOME; `id`", "", "日本語"];
    const props = {
      command: [
        ...sh('printf "[%s]" "$(id -u):$(id -g)" "$PWD" "$MOOD" "$@" >>/tmp/runs; echo >>/tmp/runs'),
        "sh",
        ...words,
      ],
      environment: { MOOD: "a'b" },
      cwd: "/srv",
      uid: 12,
      gid: 34,
    };
    const runs = async () => (await server.sh("once", "cat /tmp/runs")).split("\n");
    await app.deploy(one(props));
    expect(await runs()).toEqual(["[12:34][/srv][a'b][two words][$HOME; `id`][][日本語]"]);
    await app.deploy(one({ ...props, timeout: 100 }));
    expect(await runs()).toHaveLength(1);
    await app.deploy(one({ ...props, environment: {} }));
    expect(await runs()).toHaveLength(2);
    await app.deploy(one({ ...props, triggers: [{ version: 2 }] }));
    expect(await runs()).toHaveLength(3);
    await app.deploy(one(props), { replace: ["once/c/run"] });
    expect(await runs()).toHaveLength(4);
    await app.deploy(one(props), { replace: ["once/c"], allowDataLoss: ["once/c"] });
    expect(await runs()).toHaveLength(1);

    const renamed = inside((container) => new GuestCommand(container, "init", { ...props, movedFrom: "once/c/run" }), {
      name: "twice",
    });
    await app.deploy(renamed, { restart: ["once/c"] });
    expect(await server.sh("twice", "wc -l </tmp/runs")).toBe("1");
  });

  it("streams output while it runs, fails with its tail, holds back what follows, and is retried", async () => {
    const app = deployer("fails");
    const version = inside((container) => {
      const script =
        "echo waiting; until [ -e /go ]; do sleep 0.1; done; seq 100; printf 'no luck'; [ -e /mended ] || exit 3";
      new GuestCommand(container, "run", { command: sh(script), timeout: 60 });
      new GuestFile(container, "after", { path: "/after", content: "" });
    });
    let released: Promise<unknown> | undefined;
    const onEvent = (event: ApplyEvent) => {
      if (event.type === "output" && event.line === "waiting") released = server.sh("fails", "touch /go");
    };
    const failures = failuresOf(await app.attempt(version, { onEvent }));
    await released;
    expect(failures).toEqual({
      "fails/c/run": expect.stringMatching(/^failed: .*exited with 3\. The end of its output:\n82\n.*\n100\nno luck$/s),
      "fails/c/after": expect.stringMatching(/^skipped/),
    });
    await server.sh("fails", "touch /mended");
    await app.deploy(version);

    const failureOf = async (props: GuestCommandProps) => failuresOf(await app.attempt(one(props)))["fails/c/run"];
    expect(await failureOf({ command: ["sleep", "500"], timeout: 0.5 })).toContain("killed after its timeout of 0.5 s");
    expect(await server.sh("fails", "ps | grep -c '[s]leep 500' || true")).toBe("0");
    expect(await failureOf({ command: ["echo hello"] })).toContain("No shell splits the command");
    // Back at the code that once succeeded, since the failed runs may have undone its work.
    expect(summaryOf((await app.deploy(version)).plan)).toContain("update fails/c/run live");
  });

  it("keeps a pending run through a deploy that dies, and through a stop", async () => {
    const proxy = await startProxy(server.sandbox);
    onTestFinished(() => proxy.close());
    const app = new Deployer({ env: proxy.env }, "owed");
    const version = (content: string, running = true) =>
      inside(
        (container) => {
          const file = new GuestFile(container, "conf", { path: "/conf", content });
          new GuestCommand(container, "reload", { command: sh("cat /conf >>/seen"), triggers: [file] });
        },
        { running },
      );
    await app.deploy(version("a"));
    proxy.hook = ({ url }) => (url.includes("/exec") ? { cut: "before", stayDead: true } : undefined);
    expect((await app.attempt(version("b"))).ok).toBe(false);
    proxy.reset();
    expect(summaryOf((await app.deploy(version("b"))).plan)).toEqual(["update owed/c/reload live"]);

    await app.deploy(version("c", false));
    expect((await app.plan(version("c", false))).notices).toMatchObject([
      { path: "owed/c/reload", message: 'This waits for a deploy in which container "owed" runs.' },
    ]);
    await app.deploy(version("c"));
    expect(await server.sh("owed", "cat /seen")).toBe("abc");

    proxy.reset();
    await app.deploy(version("c"));
    expect(proxy.writes).toEqual([]);
  });

  it("runs again when a deploy-time value in it changes, and not when it only might have", async () => {
    const app = deployer("watch");
    const version =
      (colour: string, other = "x"): Define =>
      (stack) => {
        const config = { "user.colour": colour, "user.other": other };
        const peer = new Container(stack, "peer", { image: "busybox", running: false, config });
        const container = new Container(stack, "watch", { image: "busybox" });
        const environment = { COLOUR: peer.configValue("user.colour") };
        new GuestCommand(container, "paint", { command: sh("echo $COLOUR >>/seen"), environment });
      };
    await app.deploy(version("red"));
    await app.deploy(version("red", "y"), { replace: ["watch/peer"], allowDataLoss: ["watch/peer"] });
    await app.deploy(version("green"));
    await app.deploy(version("blue"), { only: ["watch/peer"] });
    await app.deploy(version("blue"));
    expect(await server.sh("watch", "xargs </seen")).toBe("red green blue");
  });
});
