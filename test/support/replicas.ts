import {
  Container,
  type ContainerProps,
  GuestCommand,
  GuestFile,
  HealthCheck,
  Rollout,
  type Stack,
} from "@lxdcdk/core";
import type { TestServer } from "./servers.js";

export interface Release {
  /** The check fails for "bad". */
  readonly version: string;
  readonly count?: number;
  readonly batch?: number;
  readonly props?: (stack: Stack) => ContainerProps;
}

/** Replicas whose hooks write "-NAME" and "+NAME" to a log in the instance `STACK-proxy`. */
export const replicas =
  ({ version, count = 3, batch, props }: Release) =>
  (stack: Stack) => {
    const shared = props?.(stack);
    const proxy = new Container(stack, "proxy", { name: `${stack.name}-proxy`, image: "busybox" });
    const members = Array.from({ length: count }, (_, index) => {
      const web = new Container(stack, `w${index + 1}`, {
        name: `${stack.name}${index + 1}`,
        image: "busybox",
        ...shared,
      });
      const conf = new GuestFile(web, "conf", { path: "/conf", content: version });
      new GuestCommand(web, "restart", { command: ["cp", "/conf", "/loaded"], triggers: [conf], impact: "interrupt" });
      new HealthCheck(web, "up", { command: ["grep", "-vq", "bad", "/loaded"], timeout: 1 });
      return web;
    });
    const hook = (sign: string) => (web: Container) => ({
      instance: proxy,
      command: ["sh", "-c", `echo ${sign}${web.node.id} >>/hooks`],
    });
    new Rollout(stack, "web", { members, batch, before: hook("-"), after: hook("+") });
  };

/** The hooks that have run since the last call. */
export async function hooksRun(server: TestServer, stack: string): Promise<string[]> {
  return (await server.sh(`${stack}-proxy`, "cat /hooks 2>/dev/null; rm -f /hooks")).split("\n").filter(Boolean);
}

export function loadedVersions(server: TestServer, stack: string, count = 3): Promise<string[]> {
  return Promise.all(Array.from({ length: count }, (_, index) => server.sh(`${stack}${index + 1}`, "cat /loaded")));
}
