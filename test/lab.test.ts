import { Container, Network, Profile } from "@lxdcdk/core";
import { expect, it } from "vitest";
import { type Define, Deployer, summaryOf } from "./support/deployer.js";
import { stateOf } from "./support/importing.js";
import { usually } from "./support/servers.js";

const TEAMS = Array.from({ length: 20 }, (_, index) => index + 1);

/** Names, addresses and ports come from a team's number, and not from its place in the list. */
const lab =
  (teams: readonly number[]): Define =>
  (stack) => {
    const [red, blue, shared] = ["red", "blue", "shared"].map(
      (name, index) => new Network(stack, name, { ipv4: { address: `10.60.${index}.1/24` }, ipv6: "none" }),
    );
    const base = new Profile(stack, "base", { rootDisk: { pool: "default" } });
    for (const team of teams) {
      for (const [side, network] of [red!, blue!].entries()) {
        new Container(stack, `team${team}-${network.name}`, {
          image: "busybox",
          profiles: [base],
          // Starting all forty would take most of the test's time.
          running: Math.abs(team - 10) <= 1,
          nics: {
            eth0: { network, ipv4Address: `10.60.${side}.${100 + team}` },
            eth1: { network: shared, ipv4Address: `10.60.2.${100 + 50 * side + team}` },
          },
          proxies: { ssh: { listen: `tcp:127.0.0.1:${2200 + 100 * side + team}`, connect: "tcp:127.0.0.1:22" } },
        });
      }
    }
  };

usually("lxd").describeServers("a lab of twenty teams", (server) => {
  it("loses exactly the two containers of a team that is removed from the middle", async () => {
    const deployer = new Deployer({ env: server.sandbox.env }, "lab");
    await deployer.deploy(lab(TEAMS));
    const before = await stateOf(server);
    expect(await server.api("GET", "/1.0/instances")).toHaveLength(40);

    const { plan } = await deployer.deploy(lab(TEAMS.filter((team) => team !== 10)), {
      allowDataLoss: ["lab/team10-*"],
    });
    expect(summaryOf(plan)).toEqual(["delete lab/team10-blue data-loss", "delete lab/team10-red data-loss"]);
    expect(await server.api("GET", "/1.0/instances")).toHaveLength(38);
    const others = Object.entries(before).filter(([place]) => !place.includes("team10-"));
    expect(await stateOf(server)).toEqual(Object.fromEntries(others));
  });
});
