import { Container, Network, Profile, Project, StoragePool, Volume } from "@lxdcdk/core";
import { expect } from "vitest";
import { conforms } from "./support/conformance.js";
import { cleaningUp } from "./support/servers.js";

cleaningUp.describeServers("the core kinds", (server) => {
  conforms(server, "a project", {
    declare: (stack, edited) => new Project(stack, "team", { config: { "limits.containers": edited ? 3 : 2 } }),
    url: "/1.0/projects/team",
    created: { config: { "limits.containers": "2", "features.profiles": "true" } },
    edited: { config: { "limits.containers": "3", "features.profiles": "true" } },
    drift: { config: { "limits.containers": "9", "limits.networks": "1" } },
    byHand: ["/1.0/projects", { name: "team" }],
  });

  conforms(server, "a storage pool", {
    declare: (stack, edited) =>
      new StoragePool(stack, "spare", { driver: "dir", config: { "volume.snapshots.expiry": edited ? "2d" : "1d" } }),
    url: "/1.0/storage-pools/spare",
    created: { driver: "dir", config: { "volume.snapshots.expiry": "1d" } },
    edited: { config: { "volume.snapshots.expiry": "2d", source: expect.stringMatching(/spare$/) } },
    drift: { config: { "rsync.bwlimit": "1000" } },
    byHand: ["/1.0/storage-pools", { name: "spare", driver: "dir" }],
  });

  // Without addresses there is no dnsmasq to wait for.
  const subnet = { "ipv4.address": "none", "ipv6.address": "none" };
  conforms(server, "a bridge", {
    declare: (stack, edited) => new Network(stack, "br0", { config: subnet, dnsDomain: edited ? "two" : "one" }),
    url: "/1.0/networks/br0",
    created: { type: "bridge", config: { ...subnet, "dns.domain": "one" } },
    edited: { config: { ...subnet, "dns.domain": "two" } },
    drift: { config: { "ipv4.nat": "true" } },
    byHand: ["/1.0/networks", { name: "br0", config: subnet }],
  });

  conforms(server, "a volume", {
    declare: (stack, edited) =>
      new Volume(stack, "data", {
        pool: "default",
        removalPolicy: "delete",
        config: { "snapshots.expiry": edited ? "2d" : "1d" },
      }),
    url: "/1.0/storage-pools/default/volumes/custom/data",
    created: { content_type: "filesystem", config: { "snapshots.expiry": "1d" } },
    edited: { config: { "snapshots.expiry": "2d" } },
    drift: { config: { "snapshots.pattern": "by-hand-%d" } },
    byHand: ["/1.0/storage-pools/default/volumes/custom", { name: "data" }],
  });

  conforms(server, "a profile", {
    declare: (stack, edited) =>
      new Profile(stack, "base", { limits: { cpu: edited ? 2 : 1 }, nics: { eth0: { network: "lxdbr0" } } }),
    url: "/1.0/profiles/base",
    created: { config: { "limits.cpu": "1" }, devices: { eth0: { type: "nic", network: "lxdbr0" } } },
    edited: { config: { "limits.cpu": "2" } },
    drift: { devices: { extra: { type: "none" } } },
    byHand: ["/1.0/profiles", { name: "base" }],
  });

  conforms(server, "a container", {
    declare: (stack, edited) =>
      new Container(stack, "web", { image: "busybox", limits: { memory: edited ? "128MiB" : "64MiB" } }),
    url: "/1.0/instances/web",
    created: { status: "Running", config: { "limits.memory": "64MiB" } },
    edited: { status: "Running", config: { "limits.memory": "128MiB" } },
    drift: { config: { "limits.processes": "100" } },
    byHand: () => server.cli("launch", "busybox", "web"),
    deleteByHand: () => server.cli("delete", "--force", "web"),
  });
});
