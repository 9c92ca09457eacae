import { Container, type ContainerProps, type Stack } from "@lxdcdk/core";
import { onTestFinished } from "vitest";
import { makeImage } from "../rigs/image-server.js";
import { Deployer } from "./deployer.js";
import { type FaultProxy, startProxy } from "./proxy.js";
import type { TestServer } from "./servers.js";

/** Declares a busybox container. */
export function container(name: string, props: ContainerProps = {}): (stack: Stack) => Container {
  return (stack) => new Container(stack, name, { image: "busybox", ...props });
}

/** A deployer whose requests pass through a proxy, which closes with the test. A concurrent test passes its context. */
export async function watched(
  server: TestServer,
  stack: string,
  test = { onTestFinished },
): Promise<[Deployer, FaultProxy]> {
  const proxy = await startProxy(server.sandbox);
  test.onTestFinished(() => proxy.close());
  return [new Deployer({ env: proxy.env }, stack), proxy];
}

/** Imports another busybox image under an alias, and returns its fingerprint. */
export async function addImage(server: TestServer, name: string): Promise<string> {
  return server.importImage((await makeImage(server)).file, name);
}

export function instanceOn(server: TestServer, name: string): Promise<any> {
  return server.api("GET", `/1.0/instances/${name}`);
}

export async function instanceNames(server: TestServer): Promise<string[]> {
  const urls: string[] = await server.api("GET", "/1.0/instances");
  return urls.map((url) => url.replace("/1.0/instances/", "")).sort();
}
