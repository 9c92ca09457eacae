import type { Resource, Stack } from "@lxdcdk/core";
import type { Plan } from "@lxdcdk/lxd";
import { expect, it, onTestFinished } from "vitest";
import { type Define, Deployer, expectSuccess } from "./deployer.js";
import { startProxy } from "./proxy.js";
import type { TestServer } from "./servers.js";

/** What a kind says about itself in order to be held to the promises that all kinds make. */
export interface Conformance {
  /** What it lives in or refers to. Another stack holds these, so refer to them by name. */
  readonly needs?: Define;
  /** Declares the resource. `edited` asks for a version that the server can reach in place, if there is one. */
  declare(stack: Stack, edited: boolean): Resource;
  /** Where the server shows it. It is read only once the test runs, so it may be a getter. */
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

/** Adds the conformance test of one kind to a `describeServers` block. It leaves the server as it found it. */
export function conforms(server: TestServer, title: string, subject: Conformance): void {
  const { needs, byHand, edited } = subject;
  const first: Define = (stack) => subject.declare(stack, false);
  const second: Define = (stack) => subject.declare(stack, true);
  const read = () => server.api("GET", subject.url);

  it(`${title} is left alone while foreign, then adopted, created, updated, put right and removed`, async () => {
    const name = title.replace(/\W+/g, "-");
    const proxy = await startProxy(server.sandbox);
    const deployer = new Deployer({ env: proxy.env }, name);
    const surroundings = new Deployer({ env: proxy.env }, `${name}-needs`);
    onTestFinished(async ({ task }) => {
      if (task.result?.state === "fail") await deployer.destroy();
      if (needs) await surroundings.destroy();
      await proxy.close();
    });
    if (needs) await surroundings.deploy(needs);

    await (typeof byHand === "function" ? byHand() : server.api("POST", ...byHand));
    const foreign = await read();
    proxy.reset();
    expect((await deployer.attempt(NOTHING)).plan.changes).toEqual([]);
    await deployer.withDeployment(first, {}, async (deployment) => {
      expect(deployment.plan.changes).toMatchObject([{ action: "adopt", needs: ["adopt"] }]);
      await expect(deployment.apply()).rejects.toMatchObject({ name: "ConsentError" });
    });
    expect(proxy.writes).toEqual([]);
    expect(await read()).toEqual(foreign);

    await deployer.deploy(first, { adopt: ["**"] });
    expect(await read()).toMatchObject(subject.created);

    await (subject.deleteByHand?.() ?? server.api("DELETE", subject.url));
    const creation = await deployer.attempt(first);
    expectSuccess(creation);
    expect(actionsOf(creation.plan)).toEqual(["create"]);
    expect(await read()).toMatchObject(subject.created);

    proxy.reset();
    expect((await deployer.attempt(first)).plan.changes).toEqual([]);
    expect(proxy.writes).toEqual([]);

    if (edited) {
      const update = (await deployer.deploy(second)).plan;
      expect([actionsOf(update), causesOf(update)]).toEqual([["update"], ["code"]]);
      const undisturbed = await read();
      expect(undisturbed).toMatchObject(edited);

      await causeDrift(server, subject, undisturbed);
      const repair = (await deployer.deploy(second)).plan;
      expect([actionsOf(repair), causesOf(repair)]).toEqual([["update"], ["drift"]]);
      expect(await read()).toEqual(undisturbed);
    }

    expect(actionsOf((await deployer.deploy(NOTHING, { allowDataLoss: ["**"] })).plan)).toEqual(["delete"]);
    await expect(read()).rejects.toMatchObject({ status: 404 });
  });
}

interface Configured {
  readonly config?: object;
}

function causeDrift(server: TestServer, subject: Conformance, body: Configured): Promise<unknown> {
  const { url, drift = { description: "changed by hand" } } = subject;
  if (typeof drift === "function") return drift();
  const { config }: Configured = drift;
  return server.api("PUT", url, { ...body, ...drift, ...(config && { config: { ...body.config, ...config } }) });
}

function actionsOf({ changes }: Plan): string[] {
  return changes.map(({ action }) => action);
}

function causesOf({ changes }: Plan): string[] {
  return [...new Set(changes.flatMap(({ fields }) => fields.map(({ cause }) => cause)))];
}
