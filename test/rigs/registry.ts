import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { vi } from "vitest";
import type { TestServer } from "../support/servers.js";
import { makeCertificate } from "./https.js";

export const REGISTRY = "127.0.0.1:5000";
export const LOGIN = { Username: "ci", Secret: "p@ss:w/ord" };

/** The login as bcrypt, the only form that the registry reads. */
const HTPASSWD = "ci:$2b$04$I062MHNUe5bKZ75n1JwMkOn1ThZp7.9UB7wmk3CWBplzpFSWIMJNe";

export interface Registry {
  /** Pushes the busybox image with these environment variables, under a name such as `app:1`. */
  push(name: string, environment: readonly string[]): Promise<void>;
}

/** Starts an OCI registry on the loopback of a sandbox with Incus 7. It wants `LOGIN`, and ends with the sandbox. */
export async function startRegistry(server: TestServer): Promise<Registry> {
  const { sandbox } = server;
  const file = (name: string) => join(sandbox.dir, name);
  const { certFile, keyFile } = await makeCertificate(server, "registry");
  const config = {
    version: "0.1",
    storage: { filesystem: { rootdirectory: file("registry") } },
    http: { addr: REGISTRY, tls: { certificate: certFile, key: keyFile } },
    auth: { htpasswd: { realm: "tests", path: file("htpasswd") } },
  };
  await writeFile(file("htpasswd"), HTPASSWD);
  await writeFile(file("registry.yml"), JSON.stringify(config));
  // The mount is the sandbox's own. Through it, the daemon's skopeo trusts the registry.
  const script = `mount -t tmpfs tmpfs /etc/ssl/certs; cp "$1" /etc/ssl/certs; cd "$2"
    mkdir layer; tar -xf "$3" -C layer; tar -cf layer.tar -C layer/rootfs .
    docker-registry serve registry.yml >registry.log 2>&1 &`;
  await sandbox.run(["sh", "-ec", script, "sh", certFile, sandbox.dir, sandbox.imageFile]);
  await vi.waitUntil(async () => (await readFile(file("registry.log"), "utf8")).includes("listening on"), 30_000);

  return {
    async push(name, environment) {
      // Incus tells images apart by their layers alone.
      await writeFile(file("name"), name);
      await sandbox.run(["tar", "-cf", file("own.tar"), "-C", sandbox.dir, "name"]);
      const Layers = ["layer.tar", "own.tar"];
      const digests = Layers.map((layer) => `sha256:${hash("sha256", readFileSync(file(layer)))}`);
      const image = {
        ...{ architecture: process.arch.replace("x64", "amd64"), os: "linux", created: "2024-01-01T00:00:00Z" },
        config: { Env: environment, Cmd: ["/sbin/init"] },
        rootfs: { type: "layers", diff_ids: digests },
      };
      await writeFile(file("image.json"), JSON.stringify(image));
      await writeFile(file("manifest.json"), JSON.stringify([{ Config: "image.json", Layers }]));
      await sandbox.run([
        "tar",
        "-cf",
        file("archive.tar"),
        "-C",
        sandbox.dir,
        "manifest.json",
        "image.json",
        ...Layers,
      ]);
      const source = `docker-archive:${file("archive.tar")}`;
      const login = `--dest-creds=${LOGIN.Username}:${LOGIN.Secret}`;
      await sandbox.run(["skopeo", "--insecure-policy", "copy", login, source, `docker://${REGISTRY}/${name}`]);
    },
  };
}
