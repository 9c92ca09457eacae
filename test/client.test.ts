import { createHash, randomBytes } from "node:crypto";
import { createReadStream } from "node:fs";
import { writeFile as save } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import {
  apiPath,
  type Client,
  connectSocket,
  exec,
  listDirectory,
  Remotes,
  readFile,
  ServerError,
  writeFile,
} from "@lxdcdk/lxd/client";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { sideBySide } from "./support/servers.js";

const guest = { project: "default", name: "guest" };

sideBySide.describeServers("client", (server) => {
  let client: Client;
  const sh = (script: string, options = {}) => exec(client, guest, { command: ["sh", "-c", script], ...options });

  beforeAll(async () => {
    client = await connectSocket(server.sandbox.socket);
    await client.write("POST", apiPath(["instances"]), { name: "guest", source: { type: "image", alias: "busybox" } });
    await client.write("PUT", apiPath(["instances", "guest", "state"]), { action: "start" });
  });
  afterAll(() => client.close());

  describe("requests", () => {
    it("describes the server", async () => {
      const { environment } = await server.api("GET", "/1.0");
      expect(client.server).toMatchObject({
        flavor: server.flavor,
        version: environment.server_version,
        id: environment.certificate_fingerprint,
        clustered: false,
        drivers: expect.arrayContaining(["lxc"]),
      });
      expect(client.server.extensions.has("projects")).toBe(true);
    });

    it("finds the local server from the environment, once", async () => {
      const remotes = new Remotes({ env: server.sandbox.env });
      const local = await remotes.connect();
      expect(local).toMatchObject({ remote: "local", defaultProject: "default", server: { id: client.server.id } });
      expect(await remotes.connect("local")).toBe(local);
      await remotes.close();
    });

    it("tells what is missing from what is refused", async () => {
      const path = apiPath(["profiles", "absent"]);
      expect(await client.find(path)).toBeUndefined();
      expect(await client.read(path)).toBeUndefined();
      await expect(client.get(path)).rejects.toMatchObject({
        status: 404,
        reason: expect.stringMatching(/not found/i),
      });
    });

    it("keeps a name with URL syntax in it whole", async () => {
      const name = "a#b%20é;c=d";
      await client.write("POST", apiPath(["profiles"]), { name });
      expect(await client.get(apiPath(["profiles", name]))).toMatchObject({ name });
      // Incus 7 allows no "?" in a name, but would find the profile if that began a query.
      expect(await client.find(apiPath(["profiles", `${name}?e=f`]))).toBeUndefined();
    });

    it("refuses a write with a stale ETag", async () => {
      const path = apiPath(["instances", "guest"]);
      const { value, etag } = (await client.read<any>(path))!;
      const withNote = (note: string) => ({ ...value, config: { ...value.config, "user.note": note } });
      await client.write("PUT", path, withNote("first"), { etag });
      await expect(client.write("PUT", path, withNote("second"), { etag })).rejects.toMatchObject({ status: 412 });
      expect((await server.api("GET", path)).config["user.note"]).toBe("first");
    });

    it("reports a failed operation in the server's words", async () => {
      const started = client.write("PUT", apiPath(["instances", "guest", "state"]), { action: "start" });
      await expect(started).rejects.toBeInstanceOf(ServerError);
      await expect(started).rejects.toMatchObject({ status: 400, reason: expect.stringMatching(/already running/) });
    });

    it("returns a token without waiting for its use", async () => {
      const { target } = await client.get<any>(apiPath(["images", "aliases", "busybox"]));
      expect(await client.write("POST", apiPath(["images", target, "secret"]))).toMatchObject({
        secret: expect.any(String),
      });
    });

    it("uploads an image, with headers, and returns the operation's metadata", async () => {
      const { target } = await client.get<any>(apiPath(["images", "aliases", "busybox"]));
      await client.write("POST", apiPath(["projects"]), { name: "uploads" });
      const tarball = createReadStream(await exportImage(target));
      const headers = { [`x-${server.flavor}-properties`]: "origin=test" };
      const uploaded = await client.upload(apiPath(["images"], { project: "uploads" }), tarball, { headers });
      expect(uploaded).toMatchObject({ fingerprint: target });
      expect((await server.api("GET", `/1.0/images/${target}?project=uploads`)).properties.origin).toBe("test");
    });

    async function exportImage(fingerprint: string): Promise<string> {
      const path = join(server.sandbox.dir, "exported");
      await save(path, (await client.stream("GET", apiPath(["images", fingerprint, "export"]))).body);
      return path;
    }

    it("downloads a log", async () => {
      const body = { command: ["echo", "logged"], "record-output": true };
      const { output } = await client.write<any>("POST", apiPath(["instances", "guest", "exec"]), body);
      expect(await client.text(output["1"])).toBe("logged\n");
    });
  });

  describe.concurrent("commands", () => {
    it("passes arguments as they are, with environment, folder and user", async () => {
      const result = await exec(client, guest, {
        command: ["sh", "-c", 'echo "$1|$NOTE|$PWD|$(id -u):$(id -g)"', "sh", "$(reboot) *"],
        environment: { NOTE: "a b" },
        cwd: "/bin",
        uid: 1000,
        gid: 2000,
      });
      expect(result).toEqual({ exitCode: 0, output: "$(reboot) *|a b|/bin|1000:2000\n", timedOut: false });
    });

    it.each([3, 126, 127])("returns exit code %i with standard error", async (exitCode) => {
      expect(await sh(`echo oops >&2; exit ${exitCode}`)).toEqual({ exitCode, output: "oops\n", timedOut: false });
    });

    it("returns 127 for a program that is not there", async () => {
      expect(await exec(client, guest, { command: ["absent"] })).toMatchObject({ exitCode: 127 });
    });

    it("gives an empty standard input", async () => {
      expect((await sh("wc -c")).output.trim()).toBe("0");
    });

    it("streams output while the command runs", async () => {
      const script = "echo ready; until [ -e /go ]; do sleep 0.05; done; echo done";
      const onOutput = (chunk: string) => chunk.includes("ready") && writeFile(client, guest, "/go", "");
      expect(await sh(script, { onOutput, timeoutSeconds: 30 })).toMatchObject({ output: "ready\ndone\n" });
    });

    it("streams all of a large output, and keeps only its end", async () => {
      let streamed = "";
      const { output } = await sh("yes 日本語 | head -n 300000; echo end", {
        onOutput: (c: string) => (streamed += c),
      });
      expect(streamed === `${"日本語\n".repeat(300_000)}end\n`).toBe(true);
      expect(output).toBe(streamed.slice(-65_536));
    });

    it("outlasts one wait for its operation", async () => {
      expect(await sh("sleep 3.5; exit 4")).toMatchObject({ exitCode: 4, timedOut: false });
    });

    it("kills a command that takes too long", async () => {
      const { output, timedOut } = await sh("echo $$; sleep 600; true", { timeoutSeconds: 0.5 });
      expect(timedOut).toBe(true);
      expect(await server.sh("guest", `[ -e /proc/${Number(output)} ] || echo gone`)).toBe("gone");
    });

    it("does not hang on a process that the command leaves behind", async () => {
      expect(await sh("sleep 600 >/dev/null 2>&1 & echo left")).toMatchObject({ exitCode: 0, output: "left\n" });
      const holding = sh("sleep 600 & echo left");
      if (client.server.version.startsWith("5.0.")) await expect(holding).rejects.toThrow(/still holds its output/);
      else expect(await holding).toMatchObject({ exitCode: 0, output: "left\n" });
    });

    it("runs many at once", async () => {
      const numbers = Array.from({ length: 20 }, (_, index) => `${index}\n`);
      const results = await Promise.all(numbers.map((number) => sh(`echo ${number}`)));
      expect(results.map(({ output }) => output)).toEqual(numbers);
    });

    it("refuses an instance that is not running", async () => {
      await client.write("POST", apiPath(["instances"]), { name: "stopped", source: { type: "none" } });
      await expect(exec(client, { ...guest, name: "stopped" }, { command: ["true"] })).rejects.toThrow(/not running/);
    });
  });

  describe("files", () => {
    it("writes, overwrites and reads a file with any name", async () => {
      const path = "/a b&c=%41+é#";
      const bytes = randomBytes(1000);
      expect(await readFile(client, guest, path)).toBeUndefined();
      await writeFile(client, guest, path, bytes);
      expect(await buffer((await readFile(client, guest, path))!)).toEqual(bytes);
      await writeFile(client, guest, path, "");
      expect(await server.sh("guest", `stat -c %s '${path}'`)).toBe("0");
    });

    it("lists a directory, and does not follow a symlink", async () => {
      await server.sh("guest", "mkdir /folder");
      expect(await listDirectory(client, guest, "/folder")).toEqual([]);
      await server.sh("guest", "ln -s /bin /folder/link");
      expect(await listDirectory(client, guest, "/folder")).toEqual(["link"]);
      expect(await listDirectory(client, guest, "/folder/link")).toBeUndefined();
      await expect(writeFile(client, guest, "/absent/file", "text")).rejects.toMatchObject({ status: 404 });
    });

    it("gives the server's refusal of a large upload", async () => {
      const content = Readable.from(Array(32).fill(Buffer.alloc(1 << 20)));
      await expect(writeFile(client, guest, "/absent/file", content)).rejects.toMatchObject({ status: 404 });
    });

    it("gives the source's own error when an upload cannot be read", async () => {
      const content = createReadStream(join(server.sandbox.dir, "absent"));
      await expect(writeFile(client, guest, "/unread", content)).rejects.toMatchObject({ code: "ENOENT" });
    });

    it("streams a large file both ways, reading its source no faster than the server takes it", async () => {
      const [block, blocks] = [randomBytes(1 << 20), 64];
      const sent = createHash("sha256");
      let halfway: number | undefined;
      async function* source() {
        for (let index = 0; index < blocks; index++) {
          if (index === blocks / 2) halfway = Number(await server.sh("guest", "stat -c %s /large"));
          sent.update(block);
          yield block;
        }
      }
      await writeFile(client, guest, "/large", Readable.from(source(), { objectMode: false }));
      expect(halfway).toBeGreaterThan(24 * block.length);
      const received = createHash("sha256");
      for await (const chunk of (await readFile(client, guest, "/large"))!) received.update(chunk);
      expect(received.digest("hex")).toBe(sent.digest("hex"));
    });
  });
});
