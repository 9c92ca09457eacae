import type { Resource, Stack } from "@lxdcdk/core";
import type { Plan } from "@lxdcdk/lxd";
import { describe, expect, it, onTestFinished } from "vitest";
import { type Define, Deployer } from "./deployer.js";
import { type FaultProxy, startProxy } from "./proxy.js";
import type { TestServer } from "./servers.js";

/** What a kind says about itself in order to be held to the promises that all kinds make. */
export interface Conformance {
  /** What it lives in or refers to. Another stack holds these, so refer to them by name. */
  readonly needs?: Define;
  /** Declares the resource. `edited` asks for a version that the server can reach in place, if there is one. */
  declare(stack: Stack, edited: boolean): Resource;
  /** Where the server shows it. */
  readonly url: string;
  /** Part of what the server shows once it is created. */
  readonly created: object;
  /** The same once it is edited. Absent: nothing in it can change. */
  readonly edited?: object;
  /**
   * Changes it behind lxdcdk's back: fields to lay over it with a `PUT`, or a function.
   * @default a new description
   */
  readonly drift?: object | (() => Promise<unknown>);
  /** Makes one at the same address without lxdcdk: the path and body of a `POST`, or a function. */
  readonly byHand: readonly [path: string, body: object] | (() => Promise<unknown>);
  /**
   * Deletes it without lxdcdk.
   * @default a `DELETE` of `url`
   */
  deleteByHand?(): Promise<unknown>;
}

const NOTHING: Define = () => {};

/** Adds the conformance tests of one kind to a `describeServers` block. They leave the server as they found it. */
export function conforms(server: TestServer, title: string, subject: Conformance): void {
  const first: Define = (stack) => subject.declare(stack, false);
  const last: Define = (stack) => subject.declare(stack, subject.edited !== undefined);
  const read = () => server.api("GET", subject.url);
  const expectGone = () => expect(read()).rejects.toMatchObject({ status: 404 });
  const deleteByHand = subject.deleteByHand ?? (() => server.api("DELETE", subject.url));

  async function prepare(): Promise<{ deployer: Deployer; proxy: FaultProxy }> {
    const name = title.replace(/\W+/g, "-");
    const direct = { env: server.sandbox.env };
    const [surroundings, leftovers] = [new Deployer(direct, `${name}-needs`), new Deployer(direct, name)];
    const proxy = await startProxy(server.sandbox);
    onTestFinished(async () => {
      await proxy.close();
      await leftovers.destroy();
      if (subject.needs) await surroundings.destroy();
    });
    if (subject.needs) await surroundings.deploy(subject.needs);
    return { deployer: new Deployer({ env: proxy.env }, name), proxy };
  }

  async function drift(): Promise<unknown> {
    const { drift = { description: "changed by hand" } } = subject;
    if (typeof drift === "function") return drift();
    const [body, changes] = [await read(), drift as { config?: object }];
    const config = changes.config && { config: { ...body.config, ...changes.config } };
    return server.api("PUT", subject.url, { ...body, ...changes, ...config });
  }

  describe(title, () => {
    it("is created, left alone, updated, put right after drift, and removed", async () => {
      const { deployer, proxy } = await prepare();
      expect(actionsOf((await deployer.deploy(first)).plan)).toEqual(["create"]);
      expect(await read()).toMatchObject(subject.created);

      proxy.reset();
      await deployer.deploy(first);
      expect(proxy.writes).toEqual([]);

      if (subject.edited) {
        const { plan } = await deployer.deploy(last);
        expect([actionsOf(plan), causesOf(plan)]).toEqual([["update"], ["code"]]);
        expect(await read()).toMatchObject(subject.edited);

        const undisturbed = await read();
        await drift();
        const repair = (await deployer.deploy(last)).plan;
        expect([actionsOf(repair), causesOf(repair)]).toEqual([["update"], ["drift"]]);
        expect(await read()).toEqual(undisturbed);
      }

      expect(actionsOf((await deployer.deploy(NOTHING, { allowDataLoss: ["**"] })).plan)).toEqual(["delete"]);
      await expectGone();
    });

    it("is not touched while it is foreign, and is owned once adopted", async () => {
      const { deployer, proxy } = await prepare();
      const { byHand } = subject;
      await (typeof byHand === "function" ? byHand() : server.api("POST", ...byHand));
      const foreign = await read();

      expect((await deployer.destroy()).changes).toEqual([]);
      expect((await deployer.plan(first)).changes).toMatchObject([{ action: "adopt", needs: ["adopt"] }]);
      await expect(deployer.attempt(first)).rejects.toMatchObject({ name: "ConsentError" });
      expect(proxy.writes).toEqual([]);
      expect(await read()).toEqual(foreign);

      await deployer.deploy(first, { adopt: ["**"] });
      expect(await read()).toMatchObject(subject.created);
      expect(actionsOf(await deployer.destroy())).toEqual(["delete"]);
      await expectGone();
    });

    it("is made again after it was deleted by hand", async () => {
      const { deployer } = await prepare();
      await deployer.deploy(first);
      await deleteByHand();
      expect(actionsOf((await deployer.deploy(first)).plan)).toEqual(["create"]);
      expect(await read()).toMatchObject(subject.created);
    });
  });
}

function actionsOf({ changes }: Plan): string[] {
  return changes.map(({ action }) => action);
}

function causesOf({ changes }: Plan): string[] {
  return [...new Set(changes.flatMap(({ fields }) => fields.map(({ cause }) => cause)))];
}
