import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { machine } from "node:os";
import { join } from "node:path";
import type { SandboxServer } from "@lxdcdk/lxd/sandbox";
import { execute } from "../../packages/lxd/src/sandbox/execute.js";
import { startServer, type TestServer } from "../support/servers.js";
import { enableHttps, makeCertificate } from "./https.js";
import { exposeTo } from "./ports.js";

/** An image server, at an address that is the same for the daemon that pulls and for the test process. */
export interface ImageServer {
  readonly url: string;
  /** As PEM. It is self-signed, so a pull must name it. */
  readonly certificate: string;
  /** The protocol's name, as the daemon that pulls spells it. */
  readonly protocol: string;
  /** Serves a new busybox image under an alias, which moves if it exists. Returns the fingerprint. */
  publish(alias: string, architecture?: string): Promise<string>;
  stop(): Promise<void>;
}

/** Starts a simplestreams server with no images yet. `downloads` lists the fingerprint of each image fetched. */
export async function startSimplestreams(puller: TestServer): Promise<ImageServer & { downloads: string[] }> {
  const products: Record<string, object> = {};
  const images = new Map<string, Buffer>();
  const downloads: string[] = [];
  const { cert, key } = await makeCertificate(puller, "images");
  const server = createServer({ cert, key }, ({ url = "" }, response) => {
    const fingerprint = url.replace(/^\/images\/(\w+)\.tar\.gz$/, "$1");
    if (images.has(fingerprint)) {
      downloads.push(fingerprint);
      response.end(images.get(fingerprint));
    } else if (url === "/streams/v1/index.json") {
      const stream = { datatype: "image-downloads", path: "streams/v1/images.json", products: Object.keys(products) };
      response.end(JSON.stringify({ format: "index:1.0", index: { images: stream } }));
    } else if (url === "/streams/v1/images.json") {
      response.end(JSON.stringify({ products }));
    } else {
      response.writeHead(404).end();
    }
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = server.address() as AddressInfo;
  const exposed = await exposeTo(puller.sandbox, port);

  return {
    url: `https://127.0.0.1:${port}`,
    certificate: cert,
    protocol: "simplestreams",
    downloads,
    async publish(alias, architecture = machine()) {
      const { file, fingerprint } = await makeImage(puller);
      const bytes = await readFile(file);
      images.set(fingerprint, bytes);
      products[`${alias} ${architecture}`] = { ...product(alias, fingerprint, bytes.length), arch: architecture };
      await forgetIndexes(puller);
      return fingerprint;
    },
    async stop() {
      exposed.close();
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}

/** Starts a second daemon, whose public images the first can pull. */
export async function startImageDaemon(
  puller: TestServer,
  flavor: SandboxServer = puller.flavor,
): Promise<ImageServer & { server: TestServer }> {
  const server = await startServer({ server: flavor, bare: true });
  const { url, port, certificate } = await enableHttps(server);
  const exposed = await exposeTo(puller.sandbox, port);
  return {
    url,
    certificate,
    protocol: puller.flavor,
    server,
    async publish(alias) {
      const fingerprint = await server.importImage((await makeImage(server)).file);
      await server.api("PATCH", `/1.0/images/${fingerprint}`, { public: true });
      const aliases: { name: string }[] = await server.api("GET", "/1.0/images/aliases?recursion=1");
      if (aliases.some(({ name }) => name === alias)) await server.cli("image", "alias", "delete", alias);
      await server.api("POST", "/1.0/images/aliases", { name: alias, target: fingerprint });
      return fingerprint;
    },
    async stop() {
      exposed.close();
      await server.sandbox.stop();
    },
  };
}

/** Packs a busybox image that no server has yet. */
export async function makeImage({ sandbox }: TestServer): Promise<{ file: string; fingerprint: string }> {
  const folder = await mkdtemp(join(sandbox.dir, "image-"));
  const source = join(folder, "source");
  const file = join(folder, "image.tar.gz");
  await mkdir(source);
  await execute(["tar", "-xf", sandbox.imageFile, "-C", source]);
  await writeFile(join(source, "rootfs/etc/edition"), folder);
  await execute(["tar", "-I", "gzip -1", "-cf", file, "-C", source, "metadata.yaml", "rootfs"]);
  const hash = createHash("sha256").update(await readFile(file));
  return { file, fingerprint: hash.digest("hex") };
}

function product(alias: string, sha256: string, size: number): object {
  // Each daemon ignores the other's file type.
  const items = Object.fromEntries(
    ["lxd_combined.tar.gz", "incus_combined.tar.gz"].map((ftype) => [
      ftype,
      { ftype, path: `images/${sha256}.tar.gz`, sha256, size },
    ]),
  );
  return { aliases: alias, os: "busybox", release: "1", versions: { 20240101: { items } } };
}

/** A daemon keeps a server's index, and would not see it change. */
async function forgetIndexes({ sandbox }: TestServer): Promise<void> {
  const cache = join(sandbox.dir, "server/cache");
  for (const entry of await readdir(cache)) await rm(join(cache, entry), { recursive: true });
}
