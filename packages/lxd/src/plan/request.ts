import { LxdcdkError, type Manifest, type StackManifest } from "@lxdcdk/core/manifest";
import type { World } from "../model/live.js";
import type { SecretLookUp } from "../model/secret.js";
import type { PlanOptions } from "./types.js";

/** All that a plan is made from. */
export interface PlanRequest {
  /** The stacks to plan, and those of the app that they can see or read from. */
  readonly stacks: readonly SitedStack[];
  readonly options: PlanOptions;
  readonly secrets: SecretLookUp;
  /** All of the app's secrets that this machine has, also those of stacks that are not planned. @default none */
  readonly secretValues?: readonly string[];
  /** The name of the app. Absent: it has none, or there is no app. */
  readonly app?: string;
  /** In place of `options.only`: exactly these construct paths, and what they depend on. */
  readonly paths?: ReadonlySet<string>;
  /** With `paths`: every other resource is selected too, except those at these construct paths. */
  readonly leftOut?: ReadonlySet<string>;
  /** What becomes of resources that the stacks own and do not declare. @default they are pruned */
  readonly removal?: "destroy" | "destroy-retained" | "release";
  /** No server was read: what the app refers to is taken to exist, and deploy-time values get stand-ins. */
  readonly offline?: boolean;
}

/** A stack, and where it lives. */
export interface SitedStack {
  readonly manifest: StackManifest;
  readonly world: World;
  readonly home: string;
  readonly selected: boolean;
  /** In a removal: the stack as the app declares it, if the app is at hand. */
  readonly inCode?: StackManifest;
}

/** Tells the named stacks from the rest. Without names, all count. */
export function selectsStack(
  { stacks }: Manifest,
  names: readonly string[] | undefined,
): (stack: StackManifest) => boolean {
  const unknown = names?.filter((name) => !stacks.some((stack) => stack.name === name)) ?? [];
  if (unknown.length > 0)
    throw new LxdcdkError(unknown.map((name) => ({ message: `The app has no stack "${name}".` })));
  return (stack) => names?.includes(stack.name) ?? true;
}
