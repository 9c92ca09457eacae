import { createHash } from "node:crypto";
import { closeSync, openSync, readSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { IConstruct } from "constructs";
import type { Manifest, OutputManifest, Problem, ResourceManifest, RolloutManifest } from "../manifest/index.js";
import { MANIFEST_VERSION } from "../manifest/index.js";
import type { Declared, DeclaredStack, Session, StackPlace } from "./protocol.js";
import { callerOf, sourceOf } from "./source.js";
import { hideTokens } from "./tokens.js";

interface CollectedStack extends DeclaredStack {
  readonly outputs: Map<string, { readonly construct: IConstruct; readonly output: OutputManifest }>;
  readonly rollouts: Map<IConstruct, RolloutManifest>;
}

/** Gathers what the constructs of one app declare and report. */
export class Collector implements Session {
  readonly stacks = new Map<string, CollectedStack>();
  readonly resources = new Map<IConstruct, Declared>();
  readonly assets = new Map<string, string>();
  // Problems are keyed by their text, so that each is reported once.
  readonly errors = new Map<string, Problem>();
  readonly warnings = new Map<string, Problem>();
  readonly keyWarnings = new Map<string, Problem>();
  private readonly hashes = new Map<string, string>();

  error(construct: IConstruct, problem: Problem): void {
    report(this.errors, construct, problem);
  }

  warn(construct: IConstruct, problem: Problem): void {
    report(this.warnings, construct, problem);
  }

  warnOfKey(construct: IConstruct, problem: Problem): void {
    report(this.keyWarnings, construct, problem);
  }

  addAsset(file: string): string {
    const path = resolve(file);
    const hash = this.hashes.get(path) ?? hashFile(path);
    this.hashes.set(path, hash);
    this.assets.set(hash, path);
    return hash;
  }

  addStack({ name, remote, project, protect }: DeclaredStack): void {
    this.stacks.set(name, { name, remote, project, protect, outputs: new Map(), rollouts: new Map() });
  }

  addRollout(construct: IConstruct, stack: StackPlace, manifest: RolloutManifest): void {
    this.stacks.get(stack.name)?.rollouts.set(construct, manifest);
  }

  addResource(resource: Declared): void {
    this.resources.set(resource.construct, resource);
  }

  addOutput(construct: IConstruct, stack: StackPlace, name: string, output: OutputManifest): void {
    const outputs = this.stacks.get(stack.name)?.outputs;
    const other = outputs?.get(name);
    if (!other) outputs?.set(name, { construct, output });
    else {
      const message = `The output "${name}" is also declared by ${other.construct.node.path}.`;
      this.error(construct, { field: "name", message, mend: "Give one of them another `name`." });
    }
  }

  toManifest(dependencies: ReadonlyMap<Declared, ReadonlySet<string>>): Manifest {
    const byStack = new Map<string, ResourceManifest[]>([...this.stacks.keys()].map((name) => [name, []]));
    for (const resource of this.resources.values()) {
      const paths = dependencies.get(resource);
      const manifest = paths?.size ? { ...resource.manifest, dependsOn: [...paths].sort() } : resource.manifest;
      byStack.get(resource.stack.name)?.push(manifest);
    }
    const stacks = [...this.stacks.values()].map((stack) => ({
      ...stack,
      resources: byStack.get(stack.name) ?? [],
      outputs: Object.fromEntries([...stack.outputs].map(([name, { output }]) => [name, output])),
      rollouts: stack.rollouts.size > 0 ? [...stack.rollouts.values()] : undefined,
    }));
    return { version: MANIFEST_VERSION, stacks };
  }
}

function report(problems: Map<string, Problem>, construct: IConstruct, problem: Problem): void {
  const parts = {
    path: construct.node.path,
    field: problem.field,
    source: problem.source ?? sourceOf(construct),
    caller: problem.source === undefined ? callerOf(construct) : undefined,
    message: problem.message,
    mend: problem.mend,
  };
  const given = Object.entries(parts).flatMap(([key, part]) => (part ? [[key, hideTokens(part)]] : []));
  problems.set(JSON.stringify(given), Object.fromEntries(given) as Problem);
}

const chunk = Buffer.allocUnsafeSlow(256 * 1024);

/** The SHA-256 of a file of any size. */
export function hashFile(file: string): string {
  // Opening a pipe would wait for ever, and a device may have no end.
  if (!statSync(file).isFile()) throw new Error("it is not a regular file");
  const hash = createHash("sha256");
  const descriptor = openSync(file, "r");
  try {
    for (let size = readSync(descriptor, chunk); size > 0; size = readSync(descriptor, chunk)) {
      hash.update(chunk.subarray(0, size));
    }
  } finally {
    closeSync(descriptor);
  }
  return hash.digest("hex");
}
