import type { IConstruct } from "constructs";
import type { OutputManifest, Problem, ResourceManifest, RolloutManifest } from "../manifest/index.js";

// Synthesis knows constructs only through this file, so those from another copy of lxdcdk work too.

export const SYNTHESIZE: unique symbol = Symbol.for("lxdcdk.synthesize");

/** A construct that adds to the manifest or reports problems. */
export interface Synthesizable extends IConstruct {
  [SYNTHESIZE](session: Session): void;
}

export function isSynthesizable(construct: IConstruct): construct is Synthesizable {
  return SYNTHESIZE in construct;
}

export interface Reporter {
  error(construct: IConstruct, problem: Problem): void;
  warn(construct: IConstruct, problem: Problem): void;
  /** Absent where an older copy of lxdcdk synthesizes. */
  warnOfKey?(construct: IConstruct, problem: Problem): void;
  /** Returns the SHA-256 of a file, which is then copied beside the manifest. Throws if it cannot be read. */
  addAsset(file: string): string;
}

/** One run of synthesis, as a construct sees it. */
export interface Session extends Reporter {
  addStack(stack: DeclaredStack): void;
  addResource(resource: Declared): void;
  addOutput(construct: IConstruct, stack: StackPlace, name: string, output: OutputManifest): void;
  addRollout(construct: IConstruct, stack: StackPlace, manifest: RolloutManifest): void;
}

export interface StackPlace {
  readonly name: string;
  readonly remote?: string;
  readonly project?: string;
}

export interface DeclaredStack extends StackPlace {
  readonly protect?: true;
}

export interface Declared {
  readonly construct: IConstruct;
  readonly stack: StackPlace;
  readonly manifest: ResourceManifest;
  /** Where it lives. `server`: in no project. `member`: in a project, and each cluster member has its own names. */
  readonly scope: "server" | "project" | "member";
  /** What it names in its properties. */
  readonly links: readonly Link[];
}

export interface Link {
  readonly kind: string;
  readonly name: string;
  readonly pool?: string;
  readonly parent?: string;
  /** Absent: the project of the resource that holds the link. */
  readonly project?: string;
  readonly field: string;
  /** Present if it was given as a construct and not by name. */
  readonly construct?: IConstruct;
}

/** The types of the node metadata that synthesis reads. */
export const METADATA = {
  error: "lxdcdk:error",
  warning: "lxdcdk:warning",
  aspect: "lxdcdk:aspect",
  appName: "lxdcdk:app-name",
} as const;

/** A resource as it will stand in the manifest. */
export interface CheckedResource extends ResourceManifest {
  /** Its config, on top of that of its profiles as far as the app declares them. */
  readonly mergedConfig: NonNullable<ResourceManifest["spec"]["config"]>;
}

/** Changes or checks every construct under the one that it is added to. */
export interface Aspect {
  /** Called once for each construct, parents first, before anything is rendered. It may change them. */
  visit?(construct: IConstruct): void;
  /** Called after every `visit`, with what the construct was rendered to if it is a resource. It may only report. */
  check?(construct: IConstruct, resource: CheckedResource | undefined): void;
}

export interface AppliedAspect {
  readonly aspect: Aspect;
  /** An app can be synthesized again, but no construct is changed twice. */
  readonly visited: WeakSet<IConstruct>;
}
