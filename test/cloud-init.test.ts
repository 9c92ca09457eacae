import { join } from "node:path";
import { CloudInit, type CloudInitProps, Container, Profile, Quote, Secret } from "@lxdcdk/core";
import { beforeAll, expect, it } from "vitest";
import { importDebianGuest } from "./rigs/debian-guest.js";
import { type Define, Deployer, summaryOf } from "./support/deployer.js";
import { changedFields, failuresOf, inside } from "./support/guest.js";
import { usually } from "./support/servers.js";
import { folderWith } from "./support/sources.js";

const DEBIAN = { image: "debian", rootDisk: { pool: "cow" }, waitFor: { cloudInit: true, timeout: 200 } };
const REPORT_READY = `#!/usr/bin/python3
import http.client, socket
api = http.client.HTTPConnection("guest")
api.sock = socket.socket(socket.AF_UNIX)
api.sock.connect("/dev/lxd/sock")
api.request("PATCH", "/1.0", '{"state": "Ready"}')
api.getresponse()
`;
const PASSWORD = "=\t'\" #: $(no) \u0085 é\n- line";
const LOOKALIKES = ["yes", "0644", "22:22", "1e3", "~", "2024-01-01"];
const windows = (text: string) => `\ufeff${text.replaceAll("\n", "\r\n")}`;

usually("incus").describeServers("cloud-init", (server) => {
  beforeAll(async () => {
    // On btrfs the image is unpacked once, and not for each container.
    await server.cli("storage", "create", "cow", "btrfs", "size=2GiB");
    await importDebianGuest(server);
  });
  const deployer = (name: string) => new Deployer({ env: { ...server.sandbox.env, PASSWORD } }, name);
  /** A YAML file of the guest, as the guest's own parser reads it. */
  const yamlIn = async (name: string, file: string) =>
    JSON.parse(
      await server.sh(name, `python3 -c 'import json, yaml; print(json.dumps(yaml.safe_load(open("${file}"))))'`),
    );

  it("composes parts of every form, as they were saved, and a dependent waits for the slowest", async () => {
    const app = deployer("parts");
    const ready = (await server.api("GET", "/1.0")).api_extensions.includes("instance_ready_state");
    const folder = folderWith({
      "user.yaml": windows("#cloud-config\nruncmd:\n  - echo Grüße 日本語 >>/order\n"),
      "slow.sh": windows("#!/bin/sh\nsleep 2\necho läuft >/slow\n"),
    });
    const version: Define = (stack) => {
      const container = new Container(stack, "parts", { ...DEBIAN, waitFor: { ...DEBIAN.waitFor, ready } });
      if (ready) new CloudInit(container, "ready", { userData: REPORT_READY });
      const password = Secret.fromEnv("PASSWORD");
      new CloudInit(container, "library", {
        userData: {
          runcmd: [["sh", "-c", 'echo "$@" >>/order', "sh", ...LOOKALIKES]],
          write_files: [{ path: "/password", content: password, permissions: "0640" }],
        },
        vendorData: { fqdn: "parts.example.test" },
        networkConfig: {
          version: 1,
          config: [
            {
              type: "physical",
              name: "eth0",
              subnets: [{ type: "static", address: "10.99.0.50/24", gateway: "10.99.0.1" }],
            },
            { type: "nameserver", address: ["10.99.0.1"], search: ["yes", "example.test"] },
            ...[10, 20].map((id) => ({
              type: "vlan" as const,
              name: `eth0.${id}`,
              vlan_link: "eth0",
              vlan_id: id,
              subnets: [{ type: "static" as const, address: `10.${id}.0.5/24` }],
            })),
          ],
        },
      });
      new CloudInit(container, "file", { userDataFile: join(folder, "user.yaml") });
      new CloudInit(container, "script", { userDataFile: join(folder, "slow.sh") });
      new CloudInit(container, "secret", { userData: `#!/bin/sh\nprintf %s ${Quote.shell(password)} >/quoted\n` });
      new CloudInit(container, "template", {
        userData: "## template: jinja\n#cloud-config\nruncmd:\n  - echo {{ v1.local_hostname }} >>/order\n",
      });
      new Container(stack, "dependent", { image: "busybox", running: false }).node.addDependency(container);
    };
    await app.deploy(version);

    expect(await server.sh("parts", "cat /order /slow; stat -c %a /password")).toBe(
      `${LOOKALIKES.join(" ")}\nGrüße 日本語\nparts\nläuft\n640`,
    );
    expect(await server.sh("parts", "cat /password /quoted")).toBe(PASSWORD + PASSWORD);
    expect(await yamlIn("parts", "/var/lib/cloud/instance/vendor-data.txt")).toEqual({ fqdn: "parts.example.test" });
    const { created_at } = await server.api("GET", "/1.0/instances/dependent");
    expect(Date.parse(created_at)).toBeGreaterThan(1000 * Number(await server.sh("parts", "stat -c %.3Y /slow")));

    expect((await yamlIn("parts", "/etc/netplan/50-cloud-init.yaml")).network).toMatchObject({
      ethernets: {
        eth0: {
          addresses: ["10.99.0.50/24"],
          nameservers: { addresses: ["10.99.0.1"], search: ["yes", "example.test"] },
        },
      },
      vlans: {
        "eth0.10": { id: 10, link: "eth0", addresses: ["10.10.0.5/24"] },
        "eth0.20": { id: 20, link: "eth0", addresses: ["10.20.0.5/24"] },
      },
    });
    await server.cli("delete", "--force", "parts");
  });

  it("fails with the end of the log for a failing script, and at once for an image without cloud-init", async () => {
    const result = await deployer("bad").attempt((stack) => {
      new CloudInit(new Container(stack, "failing", DEBIAN), "init", {
        userData: "#!/bin/sh\necho out of cheese\nexit 1\n",
      });
      new Container(stack, "plain", { ...DEBIAN, image: "busybox" });
    });
    expect(failuresOf(result)).toEqual({
      "bad/failing": expect.stringMatching(/failed in cloud-init\. The end of its log:.*out of cheese/s),
      "bad/plain": expect.stringContaining('The container "plain" is to wait for cloud-init, but its image has none.'),
    });
    await server.cli("delete", "--force", "failing", "plain");
  });

  it("brings an edit into force as each onChange says, and keeps the MAC address", async () => {
    const app = deployer("edit");
    const networkConfig = { version: 2, ethernets: { eth0: { dhcp4: false, addresses: ["10.99.0.60/24"] } } } as const;
    const version = (word: string, onChange: CloudInitProps["onChange"]) =>
      inside(
        (container) =>
          new CloudInit(container, "init", {
            userData: { runcmd: [`echo ${word} >>/boots`] },
            networkConfig,
            onChange,
          }),
        DEBIAN,
      );
    const boots = () => server.sh("edit", "xargs </boots");
    const mac = () => server.sh("edit", "cat /sys/class/net/eth0/address");
    await app.deploy(version("first", "ignore"));
    const address = await mac();
    expect(await server.sh("edit", "ip -4 address show eth0")).toContain("10.99.0.60/24");
    expect((await app.plan(version("ignored", "ignore"))).changes).toEqual([]);

    const stored = await app.deploy(version("stored", "store"));
    expect(changedFields(stored.plan, "edit/c")["cloud-init.user-data"]).toMatchObject({
      impact: "next-boot",
      note: "cloud-init runs its first-boot steps again at the next start",
    });
    expect(stored.pendingRestarts).toMatchObject([{ path: "edit/c", fields: ["cloud-init.user-data"] }]);
    expect(await boots()).toBe("first");

    await expect(app.attempt(version("restarted", "restart"))).rejects.toThrow("needs consent: restart");
    const restarted = await app.deploy(version("restarted", "restart"), { restart: ["edit/c"] });
    expect(summaryOf(restarted.plan)).toEqual(["restart edit/c restart"]);
    expect(changedFields(restarted.plan, "edit/c")["cloud-init.user-data"]?.note).toContain("first-boot steps again");
    expect([await boots(), await mac(), restarted.pendingRestarts]).toEqual(["first restarted", address, []]);

    await expect(app.attempt(version("rebuilt", "rebuild"))).rejects.toThrow(/needs consent: .*data.?loss/i);
    const rebuilt = await app.deploy(version("rebuilt", "rebuild"), { allowDataLoss: ["edit/c"] });
    expect(summaryOf(rebuilt.plan)).toEqual(["replace edit/c data-loss"]);
    expect([await boots(), await mac()]).toEqual(["rebuilt", address]);
    await server.cli("delete", "--force", "edit");
  });

  it("says which user-data hides which, and serves the keys that old images read", async () => {
    const app = deployer("layers");
    const version =
      (legacyKeys: boolean): Define =>
      (stack) => {
        const profiles = ["one", "two"].map((id) => new Profile(stack, id));
        const container = new Container(stack, "layered", {
          image: "busybox",
          profiles: ["default", ...profiles],
          running: false,
        });
        for (const host of [...profiles, container]) {
          const userData = { write_files: [{ path: `/${host.name}` }] };
          new CloudInit(host, "file", { userData, legacyKeys: legacyKeys && host === container });
        }
      };
    const hiding = async (legacyKeys: boolean) =>
      (await app.deploy(version(legacyKeys))).plan.notices.map(({ message }) => message);
    expect(await hiding(false)).toEqual([
      'The user-data of container "layered" hides that of profile "one" and profile "two".',
    ]);
    expect(await hiding(true)).toEqual([
      'The user-data of profile "two" hides that of container "layered" and profile "one".',
    ]);
    const { config } = await server.api("GET", "/1.0/instances/layered");
    expect([config["user.user-data"], config["cloud-init.user-data"]]).toEqual([
      "#cloud-config\nwrite_files:\n  - path: /layered\n",
      undefined,
    ]);
  });

  it("restarts the instances of a profile whose onChange asks for it", async () => {
    const app = deployer("shared");
    const version =
      (hostname: string): Define =>
      (stack) => {
        const profile = new Profile(stack, "shared");
        new CloudInit(profile, "init", { vendorData: { hostname }, onChange: "restart" });
        new Container(stack, "member", { image: "busybox", profiles: ["default", profile] });
      };
    const started = async () => (await server.api("GET", "/1.0/instances/member")).last_used_at;
    await app.deploy(version("a"));
    const before = await started();
    const { plan, pendingRestarts } = await app.deploy(version("b"), { restart: ["shared/member"] });
    expect(summaryOf(plan)).toEqual(["restart shared/member restart", "update shared/shared next-boot"]);
    expect(pendingRestarts).toEqual([]);
    expect(await started()).not.toBe(before);
  });
});
