import { setImmediate } from "node:timers/promises";
import { expect, it } from "vitest";
import { type Client, Locks } from "../src/client/index.js";
import { KINDS } from "../src/kinds/index.js";
import { apiOf } from "../src/provider/kind.js";

/** The most writes that were under way at once, when one resource in each of these parents was written. */
async function mostAtOnce(kind: string, parents: readonly (string | undefined)[]): Promise<number> {
  let [open, most] = [0, 0];
  const client = {
    locks: new Locks(),
    read: async () => ({ value: {} }),
    async write() {
      most = Math.max(most, ++open);
      await setImmediate();
      open--;
    },
  } as unknown as Client;
  const addresses = parents.map((parent, index) => ({ kind, project: "default", parent, name: `192.0.2.${index}` }));
  await Promise.all(addresses.map((address) => apiOf(KINDS.get(kind)).write(client, address, {}, undefined)));
  return most;
}

it("writes the forwards of one network in turn, and those of several at once", async () => {
  expect(await mostAtOnce("network-forward", ["br0", "br0", "br0", "br1"])).toBe(2);
});

it("writes ACLs in turn", async () => {
  expect(await mostAtOnce("network-acl", [undefined, undefined])).toBe(1);
});
