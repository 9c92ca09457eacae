import { readFileSync } from "node:fs";
import type { DefineApp } from "../support.js";

/** An app with every kind that runs in a sandbox. The files beside it were recorded from it, so it never changes. */
export const defineApp: DefineApp = (lxdcdk, app, { flavor, withoutFile }) => {
  const stack = new lxdcdk.Stack(app, "shop");

  const team = new lxdcdk.Project(stack, "team", { config: { "limits.containers": 2 } });
  const certificate = readFileSync(new URL("client.crt", import.meta.url), "utf8");
  new lxdcdk.TrustedCertificate(stack, "ci", { certificate, projects: [team] });
  new lxdcdk.ServerConfig(stack, "settings", { config: { "images.remote_cache_expiry": 3 } });

  const pool = new lxdcdk.StoragePool(stack, "spare", { driver: "dir" });
  const volume = new lxdcdk.Volume(stack, "data", { pool, protect: true });
  new lxdcdk.VolumeSnapshot(stack, "empty", { volume });
  new lxdcdk.Image(stack, "blank", { file: new URL("image.tar.gz", import.meta.url), aliases: ["apps/blank"] });

  const zone = new lxdcdk.NetworkZone(stack, "example.net");
  new lxdcdk.NetworkZoneRecord(stack, "www", { zone, entries: [{ type: "A", value: "192.0.2.1", ttl: 60 }] });
  new lxdcdk.NetworkAcl(stack, "http", { ingress: [{ action: "allow", protocol: "tcp", destinationPort: [80, 443] }] });
  const bridge = new lxdcdk.Network(stack, "br0", {
    config: { "ipv4.address": "10.70.0.1/24", "ipv6.address": "none" },
  });
  new lxdcdk.NetworkForward(stack, "public", {
    network: bridge,
    listenAddress: "203.0.113.1",
    ports: [{ listenPort: 80, targetAddress: "10.70.0.2" }],
  });
  const ovn = new lxdcdk.Network(stack, "left", {
    type: "ovn",
    config: {
      network: "uplink",
      "bridge.mtu": 1400,
      "ipv4.address": "10.71.1.1/24",
      "ipv4.nat": true,
      "ipv6.address": "none",
    },
  });
  new lxdcdk.NetworkPeer(stack, "out", { network: ovn, targetNetwork: "right" });

  const profile = new lxdcdk.Profile(stack, "base", { limits: { cpu: 1 }, nics: { eth0: { network: bridge } } });
  const web = new lxdcdk.Container(stack, "web", {
    image: "busybox",
    profiles: ["default", profile],
    limits: { memory: "64MiB" },
    environment: { TOKEN: lxdcdk.Secret.fromEnv("TOKEN") },
    mounts: { data: { volume, path: "/data" } },
  });
  new lxdcdk.CloudInit(web, "boot", { userData: { packages: ["nginx"] } });
  new lxdcdk.GuestDirectory(web, "conf", { path: "/etc/shop", mode: "0750" });
  const motd = new lxdcdk.GuestFile(web, "motd", { path: "/etc/motd", content: "naïve 日本語\n" });
  new lxdcdk.GuestCommand(web, "reload", { command: ["true"], triggers: [motd] });
  if (!withoutFile) new lxdcdk.GuestFile(web, "notes", { path: "/data/notes", content: "from the app\n" });
  new lxdcdk.Output(stack, "address", { value: web.ipv4Address });

  const idle = new lxdcdk.Container(stack, "idle", { running: false });
  new lxdcdk.InstanceSnapshot(stack, "clean", { instance: idle });

  // LXD 5.0 has no load balancers or integrations, and only the Incus server is a cluster.
  if (flavor !== "incus") return;
  new lxdcdk.NetworkLoadBalancer(stack, "balanced", {
    network: ovn,
    listenAddress: "192.0.2.2",
    backends: [{ name: "web", targetAddress: "10.71.1.2" }],
    ports: [{ listenPort: 80 }],
  });
  new lxdcdk.NetworkIntegration(stack, "region", { northboundConnection: "unix:/run/ic.sock" });
  new lxdcdk.ClusterGroup(stack, "fast", { members: ["m1"] });
};
