import { App, type CloudConfig, CloudInit, Container, Stack } from "@lxdcdk/core";
import { synthesize } from "@lxdcdk/core/synth";
import { beforeAll, describe, expect, it } from "vitest";
import { buildDebianGuest, checkCloudConfig } from "./rigs/debian-guest.js";

function userDataOf(...parts: (CloudConfig | string)[]): string {
  const app = new App();
  const container = new Container(new Stack(app, "s"), "c", { image: "debian" });
  for (const [index, userData] of parts.entries()) new CloudInit(container, `part${index}`, { userData });
  return synthesize(app).manifest.stacks[0]!.resources[0]!.spec.config!["cloud-init.user-data"] as string;
}

describe("cloud-init's own schema", () => {
  beforeAll(async () => void (await buildDebianGuest()));

  it("accepts what is composed from every typed module and from text", async () => {
    const text = userDataOf(
      {
        hostname: "no",
        fqdn: "no.example.test",
        timezone: "Europe/Berlin",
        locale: "C.UTF-8",
        package_update: true,
        package_upgrade: false,
        package_reboot_if_required: false,
        packages: ["git", ["nginx", "1.22"]],
        write_files: [
          {
            path: "/a",
            content: "22:22",
            permissions: "0644",
            owner: "root:root",
            encoding: "text/plain",
            append: true,
            defer: true,
          },
        ],
        bootcmd: [["echo", "yes", "0644", "1e3", "null", "2024-01-01", "="]],
        runcmd: ["on", "echo Grüße: 日本語"],
        users: [
          "default",
          { name: "y", groups: ["adm"], shell: "/bin/sh", sudo: "ALL=(ALL) ALL", lock_passwd: true, uid: 1500 },
        ],
        groups: ["ops", { dev: ["y"] }],
        ssh_authorized_keys: ["ssh-ed25519 AAAA key"],
        ssh_pwauth: false,
        disable_root: true,
      },
      "\ufeff#cloud-config\r\npackages: [curl]\r\nwrite_files:\r\n  - {path: /b, permissions: '0755'}\r\n",
    );
    expect(await checkCloudConfig(text)).toMatchObject({ valid: true });
  });

  it.each([
    ["runcmd: reboot", "runcmd"],
    ["write_files: [{path: /a, permissions: 0644}]", "write_files[0].permissions"],
    ["write_files: [{content: x}]", "write_files[0].path"],
    ["package_update: sometimes", "package_update"],
    ["users: [{name: a, lock_passwd: 'no'}]", "users[0].lock_passwd"],
  ])("refuses %s, as synthesis does", async (line, field) => {
    const text = `#cloud-config\n${line}\n`;
    expect(await checkCloudConfig(text)).toMatchObject({ valid: false });
    expect(() => userDataOf(text)).toThrow(`s/c/part0 userData.${field}`);
  });
});
