import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect, it, onTestFinished, vi } from "vitest";
import { connectSocket, Remotes } from "../src/client/index.js";
import { onSilence } from "../src/client/transport.js";

/** A port that accepts connections and never sends anything. */
async function silentPort(): Promise<number> {
  const server = createServer((socket) => socket.resume().on("error", () => {}));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

it("says where no server listens", async () => {
  const folder = mkdtempSync(join(tmpdir(), "lxdcdk-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const path = join(folder, "unix.socket");
  await expect(connectSocket(path, { env: {} })).rejects.toThrow(`No LXD or Incus server answers at ${path} (ENOENT)`);
});

it("gives up on a TLS handshake that is never answered", async () => {
  const address = `https://127.0.0.1:${await silentPort()}`;
  const remotes = new Remotes({ remotes: { prod: { address } }, env: { LXDCDK_TIMEOUT: "0.2" } });
  await expect(remotes.connect("prod")).rejects.toThrow(`No LXD or Incus server answers at ${address} (timed out)`);
});

it("does not take a blocked event loop for a silent server", async () => {
  const socket = connect(await silentPort(), "127.0.0.1");
  onTestFinished(() => void socket.destroy());
  const giveUp = vi.fn();
  onTestFinished(onSilence(socket, 0.1, giveUp));
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
  await setTimeout(1);
  expect(giveUp).not.toHaveBeenCalled();
  await vi.waitFor(() => expect(giveUp).toHaveBeenCalledOnce(), 30_000);
});
