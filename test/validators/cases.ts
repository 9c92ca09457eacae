// Seeded keys, values and devices, both right and wrong. Values are drawn with no regard to lxdcdk's own grammars.
import fc from "fast-check";
import { knownKeys } from "../../packages/lxd/src/model/keys.js";

// biome-ignore format: a list of values
const VALUES = [
  "True", "no", "maybe", "2", "10", "11", "100", "1500", "70000", "4294967296", "-1", "1.5", "007", "0660", "0999", "+3", "50%", "150%", "0%",
  "512MiB", "2GB", "1 GB", "1G", "1.5GiB", "100Mbit", "20iops", "25ms/100ms", "0-1", "1,3", "auto", "none", "hard", "soft", "hrad",
  "allow", "block", "managed", "reject", "drop", "stop", "migrate", "isolated", "unprivileged", "7d", "7 days", "1w 2d", "1h", "30M",
  "@daily", "@dayly", "0 3 * * *", "0 3 * *", "61 * * * *", "@hourly, @weekly", "10.81.0.9", "10.81.0.1/24", "10.81.0.300", "10.99.0.0/24",
  "10.81.0.20-10.81.0.40", "fd42:81::9", "fd42:81::1/64", "fd42:99::/64", "00:16:3e:00:00:09", "00:16:3e", "eth7", "/srv", "srv", "ext4", "ntfs",
  "gzip", "example.org", "two words", "both 1000 1000", "snap%d", "10de", "0000:01:00.0", "tcp:127.0.0.1:80", "0.0.0.0:80", "bridge", "rshared",
];

const value = fc.oneof(fc.constantFrom("true", "false", "1", "0", "5"), {
  arbitrary: fc.constantFrom(...VALUES),
  weight: 3,
});

/** A key of either server, as it is or with a letter left out. */
function keyOf(group: string, skipped?: RegExp): fc.Arbitrary<string> {
  const keys = [...new Set((["lxd", "incus"] as const).flatMap((flavor) => [...knownKeys(flavor, group).keys()]))]
    .map((key) => key.replaceAll("*", "x1"))
    .filter((key) => !key.startsWith("volatile.") && !skipped?.test(key));
  const known = fc.constantFrom("user.note", ...keys);
  const mistyped = fc
    .tuple(known, fc.nat())
    .map(([key, at]) => key.slice(0, at % key.length) + key.slice((at % key.length) + 1));
  return fc.oneof({ arbitrary: known, weight: 6 }, mistyped);
}

export interface Case {
  /** The construct id of the resource that gets the config or the device. */
  readonly subject: string;
  readonly config?: Record<string, string>;
  readonly device?: Record<string, string>;
}

const config = (subject: string, group: string, skipped?: RegExp): fc.Arbitrary<Case> =>
  fc.tuple(keyOf(group, skipped), value).map(([key, text]) => ({ subject, config: { [key]: text } }));

/** Devices that both servers take, with the group of their keys. */
const DEVICES: [string, Record<string, string>][] = [
  ["nic bridged", { type: "nic", network: "check0" }],
  ["nic bridged", { type: "nic", nictype: "bridged", parent: "check0" }],
  ["nic macvlan", { type: "nic", nictype: "macvlan", parent: "check0" }],
  ["nic ipvlan", { type: "nic", nictype: "ipvlan", parent: "check0" }],
  ["nic p2p", { type: "nic", nictype: "p2p" }],
  ["nic routed", { type: "nic", nictype: "routed" }],
  ["disk", { type: "disk", source: "/usr", path: "/mnt" }],
  ["disk", { type: "disk", pool: "default", source: "check-data", path: "/mnt" }],
  ["proxy", { type: "proxy", listen: "tcp:127.0.0.1:8080", connect: "tcp:127.0.0.1:80" }],
  ["unix", { type: "unix-char", path: "/dev/zero" }],
  ["unix-hotplug", { type: "unix-hotplug", vendorid: "10de" }],
  ["usb", { type: "usb", vendorid: "10de" }],
  ["gpu physical", { type: "gpu", vendorid: "10de" }],
  ["tpm", { type: "tpm", path: "/dev/tpm0", pathrm: "/dev/tpmrm0" }],
];

function devices(subject: string): fc.Arbitrary<Case> {
  return fc.constantFrom(...DEVICES).chain(([group, valid]) => {
    const without = fc
      .constantFrom(...Object.keys(valid).slice(1))
      .map((key) => Object.fromEntries(Object.entries(valid).filter(([each]) => each !== key)));
    const withKey = fc.tuple(keyOf(group), value).map(([key, text]) => ({ ...valid, [key]: text }));
    return fc.oneof(without, { arbitrary: withKey, weight: 8 }).map((device) => ({ subject, device }));
  });
}

/** The keys that would have the daemon listen, call out or cut off the test. */
const RISKY_FOR_SERVER =
  /address|url|server|proxy|acme|oidc|openfga|candid|rbac|maas|logging|loki|linstor|ovn|ovs|scriptlet|^storage\./;

export const CASES: fc.Arbitrary<Case> = fc.oneof(
  { arbitrary: config("instance", "instance"), weight: 4 },
  { arbitrary: config("profile", "instance"), weight: 2 },
  { arbitrary: devices("instance"), weight: 4 },
  { arbitrary: devices("profile"), weight: 2 },
  { arbitrary: config("network", "network bridge"), weight: 2 },
  { arbitrary: config("project", "project"), weight: 2 },
  { arbitrary: config("volume", "volume"), weight: 2 },
  config("pool", "pool", /^(source|size)/),
  config("server", "server", RISKY_FOR_SERVER),
  fc.oneof(config("zone", "zone"), config("forward", "forward"), config("acl", "zone"), config("record", "zone")),
);
