import { Container, type ContainerProps } from "@lxdcdk/core";
import type { ApplyResult, Plan } from "@lxdcdk/lxd";
import type { Define } from "./deployer.js";

/** A stack with one container, whose id is `c` and whose name is the stack's. */
export function inside(fill: (container: Container) => unknown, props: ContainerProps = {}): Define {
  return (stack) => fill(new Container(stack, "c", { name: stack.node.id, image: "busybox", ...props }));
}

/** The changed fields of one resource, by name. */
export function changedFields({ changes }: Plan, path: string) {
  const fields = changes.find((change) => change.path === path)?.fields ?? [];
  return Object.fromEntries(fields.map((field) => [field.path.at(-1), field]));
}

/** Why each change that did not succeed failed or was skipped, by its construct path. */
export function failuresOf({ outcomes }: ApplyResult): Record<string, string> {
  const failures = outcomes.filter(({ status }) => status !== "done");
  return Object.fromEntries(failures.map(({ change, status, reason }) => [change.path, `${status}: ${reason}`]));
}
