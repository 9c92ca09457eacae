import { Container, GuestCommand, GuestFile, Network, NetworkForward, Output, Profile } from "@lxdcdk/core";
import type { ApplyResult } from "@lxdcdk/lxd";
import { expect, it } from "vitest";
import { type Define, Deployer, summaryOf } from "./support/deployer.js";
import { failuresOf, inside } from "./support/guest.js";
import { usually } from "./support/servers.js";

const valuesOf = ({ outputs }: ApplyResult) => Object.fromEntries(outputs.map(({ name, value }) => [name, value]));

usually("incus").describeServers("waiting and addresses", (server) => {
  const deployer = (name: string) => new Deployer({ env: server.sandbox.env }, name);

  it("does not wait for a second NIC, and names the container, NIC and network that got no address", async () => {
    const version: Define = (stack) => {
      const network = new Network(stack, "silent0", { ipv4: "none", ipv6: "none" });
      new Container(stack, "two", {
        image: "busybox",
        nics: { eth1: { network } },
        waitFor: { ipv4: true },
      });
      const waitFor = { ipv4: true, timeout: 1 };
      const only = new Container(stack, "only", { image: "busybox", nics: { eth0: { network } }, waitFor });
      new Container(stack, "dependent", { image: "busybox" }).node.addDependency(only);
    };
    const result = await deployer("nics").attempt(version);
    expect(failuresOf(result)).toEqual({
      "nics/only": expect.stringContaining('container "only" has no IPv4 address on NIC "eth0" (network "silent0")'),
      "nics/dependent": expect.stringMatching(/^skipped/),
    });
    expect(await server.sh("two", "ip -o -4 address show scope global")).toMatch(/^\d+: eth0 +inet 10\.99\.0\.[^\n]*$/);
  });

  it("leaves a forward to a container alone when the container is edited, and when it is stopped", async () => {
    const app = deployer("fwd");
    const version =
      (note: string, running = true): Define =>
      (stack) => {
        const web = new Container(stack, "web", { image: "busybox", config: { "user.note": note }, running });
        new NetworkForward(stack, "in", {
          network: "lxdbr0",
          listenAddress: "192.0.2.1",
          targetAddress: web.ipv4Address,
        });
      };
    const target = async () =>
      (await server.api("GET", "/1.0/networks/lxdbr0/forwards/192.0.2.1")).config.target_address;
    await app.deploy(version("a"));
    const address = await target();
    expect(await server.sh("web", "ip -4 address show eth0")).toContain(`inet ${address}/24`);
    expect(summaryOf((await app.deploy(version("b"))).plan)).toEqual(["update fwd/web none"]);
    expect(summaryOf((await app.deploy(version("b", false))).plan)).toEqual(["update fwd/web interrupt"]);
    expect(await target()).toBe(address);
  });

  it("gives each NIC's own global address, also one that a command has fetched", async () => {
    const app = deployer("lan");
    const version: Define = (stack) => {
      const network = new Network(stack, "lanbr0", {
        ipv4: { address: "10.77.0.1/24" },
        ipv6: { address: "fd42:77::1/64" },
      });
      // The image starts a DHCP client only on interfaces named eth*.
      const lan = new Profile(stack, "lan", { nics: { eth1: { network, name: "lan0" } } });
      const router = new Container(stack, "router", { image: "busybox", profiles: ["default", lan] });
      new GuestCommand(router, "dhcp", {
        command: ["sh", "-c", "echo >>/runs; ip link set lan0 up; udhcpc -f -q -T 1 -t 60 -i lan0 -s /etc/udhcpc.sh"],
      });
      const nics = { eth0: { network, ipv4Address: "10.77.0.200" } };
      const fixed = new Container(stack, "fixed", { image: "busybox", nics, waitFor: { ipv6: true } });
      const value = {
        lan: [router.ipv4AddressOf("eth1")],
        wan: router.ipv4Address,
        fixed: fixed.ipv4Address,
        six: fixed.ipv6Address,
      };
      new Output(stack, "all", { value });
    };
    const { all }: any = valuesOf(await app.deploy(version));
    expect(all).toEqual({
      lan: [expect.stringMatching(/^10\.77\.0\./)],
      wan: expect.stringMatching(/^10\.99\.0\./),
      fixed: "10.77.0.200",
      six: expect.stringMatching(/^fd42:77:/),
    });
    expect(valuesOf(await app.deploy(version)).all).toEqual(all);
    expect(await server.sh("router", "wc -l </runs; ip -4 address show lan0")).toMatch(
      new RegExp(`^1\n.*inet ${all.lan[0]}/`, "s"),
    );
  });

  it("holds a dependent back until a check passes", async () => {
    await deployer("checks").deploy((stack) => {
      const waitFor = { agent: true, command: ["sh", "-c", "echo >>/tries; [ $(wc -l </tries) -ge 3 ]"] };
      const slow = new Container(stack, "slow", { image: "busybox", waitFor });
      new Container(stack, "next", { image: "busybox", running: false }).node.addDependency(slow);
    });
    const [tries, lastTry] = (await server.sh("slow", "wc -l </tries; stat -c %y /tries")).split("\n");
    expect(tries).toBe("3");
    const { created_at } = await server.api("GET", "/1.0/instances/next");
    expect(Date.parse(created_at)).toBeGreaterThan(Date.parse(lastTry!));
  });

  it("gives up on a guest that never says it is ready, and at once where the server could not hear it", async () => {
    const canHear = (await server.api("GET", "/1.0")).api_extensions.includes("instance_ready_state");
    const attempt = deployer("mute").attempt(inside(() => {}, { waitFor: { ready: true, timeout: 0.5 } }));
    if (canHear) expect(failuresOf(await attempt)["mute/c"]).toContain("has not reported that it is ready");
    else await expect(attempt).rejects.toThrow("lacks the API extension instance_ready_state");
  });

  it.concurrent("waits for the address of a guest that reboots itself at its first boot", async () => {
    const app =
      (running: boolean): Define =>
      (stack) => {
        const config = { "raw.lxc": "lxc.init.cmd=/bin/sh /init" };
        const guest = new Container(stack, "rebooting", { image: "busybox", config, running });
        const content = "test -e /booted && exec /sbin/init; touch /booted; sleep 1; reboot -f";
        new GuestFile(guest, "init", { path: "/init", content });
        if (running) new Output(stack, "address", { value: guest.ipv4Address });
      };
    const site = new Deployer({ env: server.sandbox.env }, "rebooting");
    await site.deploy(app(false));
    expect((await site.deploy(app(true))).outputs).toMatchObject([{ value: expect.stringMatching(/^10\.99\.0\./) }]);
  });
});
