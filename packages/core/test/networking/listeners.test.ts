import {
  Container,
  Network,
  NetworkForward,
  type NetworkForwardProps,
  NetworkLoadBalancer,
  type NetworkLoadBalancerProps,
  Stack,
} from "@lxdcdk/core";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { manifestOf, mistakesIn } from "./support.js";

const PLACE = { network: "br0", listenAddress: "192.0.2.1" };
const targetAddress = "10.0.0.2";

describe("NetworkForward", () => {
  const forward = (props: Partial<NetworkForwardProps>) => (stack: Stack) =>
    new NetworkForward(stack, "it", { ...PLACE, ...props });

  it("is known by its network and its listen address, as the server spells it", () => {
    expect(manifestOf(forward({ listenAddress: "2001:DB8:0:0:0:0:0:01", targetAddress: "FD00:0::2" }))).toMatchObject({
      parent: "br0",
      name: "2001:db8::1",
      spec: { config: { target_address: "fd00::2" } },
    });
  });

  it("keeps an instance's address as a deploy-time value", () => {
    const manifest = manifestOf((stack) => {
      const web = new Container(stack, "web", { image: "busybox" });
      forward({ ports: [{ listenPort: [80, 443], targetAddress: web.ipv4Address }] })(stack);
    });
    const token = { $token: "attribute", path: "s/web", attribute: "ipv4Address" };
    expect(manifest?.spec.ports).toEqual([{ protocol: "tcp", listen_port: "80,443", target_address: token }]);
  });

  it("lives in its network's project, also from another stack", () => {
    const manifest = manifestOf((stack, app) => {
      const network = new Network(new Stack(app, "base", { project: "team" }), "lan", { type: "ovn" });
      forward({ network })(stack);
    });
    expect(manifest?.project).toBe("team");
  });

  it.each<[string, Partial<NetworkForwardProps>, RegExp]>([
    ["a listen address that is a subnet", { listenAddress: "192.0.2.0/24" }, /^listenAddress: Expected an IP address/],
    ["a listen address left to the server", { listenAddress: "0.0.0.0" }, /^listenAddress: .*known by/],
    ["a target of the other family", { targetAddress: "fd00::2" }, /^targetAddress: This is an IPv6 address/],
    ["a port with the default target", { targetAddress, ports: [{ listenPort: 1, targetAddress }] }, /whole forward/],
    ["a backward range", { ports: [{ listenPort: "90-80", targetAddress }] }, /^ports.0.listenPort: Expected a port/],
    [
      "target ports that do not pair up",
      { ports: [{ listenPort: "80-82", targetPort: [1, 2], targetAddress }] },
      /2 target ports for 3 listen ports/,
    ],
  ])("refuses %s", (_name, props, expected) => {
    expect(mistakesIn(forward(props))).toContainEqual(expect.stringMatching(expected));
  });

  it("refuses ports exactly when one is listened on twice", () => {
    const claim = fc.record({ protocol: fc.constantFrom("tcp", "udp"), first: fc.nat(30), more: fc.nat(5) });
    fc.assert(
      fc.property(fc.array(claim, { maxLength: 5 }), (claims) => {
        const ports = claims.map(({ protocol, first, more }) => {
          return { protocol, listenPort: `${first + 1}-${first + 1 + more}`, targetAddress };
        });
        const each = claims.flatMap(({ protocol, first, more }) =>
          Array.from({ length: more + 1 }, (_, offset) => `${protocol} ${first + offset}`),
        );
        expect(mistakesIn(forward({ ports })).length > 0).toBe(new Set(each).size < each.length);
      }),
      { seed: 1 },
    );
  });
});

describe("NetworkLoadBalancer", () => {
  const backends = [
    { name: "one", targetAddress, targetPort: 8080 },
    { name: "two", targetAddress: "10.0.0.3" },
  ];
  const balancer = (props: Partial<NetworkLoadBalancerProps>) => (stack: Stack) =>
    new NetworkLoadBalancer(stack, "it", { ...PLACE, backends, ...props });

  it("sends a port to every backend, unless it names some", () => {
    const ports = [{ listenPort: 80 }, { listenPort: 53, protocol: "udp", targetBackend: ["two"] } as const];
    expect(manifestOf(balancer({ ports }))?.spec).toEqual({
      backends: [
        { name: "one", target_address: targetAddress, target_port: "8080" },
        { name: "two", target_address: "10.0.0.3" },
      ],
      ports: [
        { protocol: "tcp", listen_port: "80", target_backend: ["one", "two"] },
        { protocol: "udp", listen_port: "53", target_backend: ["two"] },
      ],
    });
  });

  it("refuses an unknown backend, and two of one name", () => {
    const ports = [{ listenPort: 80, targetBackend: ["three"] }];
    expect(mistakesIn(balancer({ ports, backends: [...backends, { name: "one", targetAddress }] }))).toEqual([
      "backends.2.name: This is the same as backends.0.name.",
      'ports.0.targetBackend: There is no backend called "three".',
    ]);
  });
});
