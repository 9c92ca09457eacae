import { setImmediate } from "node:timers/promises";
import { expect, it } from "vitest";
import { type Client, Locks } from "../src/client/index.js";
import { withDisk } from "../src/provider/job.js";

it("lets work in a guest overlap, and keeps it apart from a snapshot of that guest, even one that fails", async () => {
  const client = { locks: new Locks() } as Client;
  const running = new Set<string>();
  const together: string[] = [];
  const work = (label: string, name: string, purpose: Parameters<typeof withDisk>[2]) =>
    withDisk(client, { kind: "instance", name }, purpose, async () => {
      together.push([...running.add(label)].sort().join(" "));
      await setImmediate();
      running.delete(label);
      if (label === "snapshot") throw new Error("No space.");
    });

  await Promise.allSettled([
    work("a", "db", "guest"),
    work("b", "db", "guest"),
    work("snapshot", "db", "snapshot clean"),
    work("c", "db", "guest"),
  ]);
  await Promise.all([work("db", "db", "copy"), work("web", "web", "guest")]);
  expect(together.slice(0, 4)).toEqual(["a", "a b", "snapshot", "c"]);
  expect(together.at(-1)).toBe("db web");
});
