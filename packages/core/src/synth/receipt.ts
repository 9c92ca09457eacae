import { rmSync } from "node:fs";
import type { IConstruct } from "constructs";
import { type LateChange, LxdcdkError, lateProblem, RECEIPT, type Receipt } from "../manifest/index.js";
import { isSynthesizable, METADATA } from "./protocol.js";
import { sourceOf } from "./source.js";

/** Remembers an app as it was when it was synthesized. `file` is its manifest, if that was written. */
export function issueReceipt(app: IConstruct, file: string | undefined): Receipt {
  const before = statesOf(app);
  let noted: LateChange | undefined;
  let isRefusing = false;
  const receipt: Receipt = {
    note(change) {
      noted ??= change();
      if (!isRefusing) return;
      receipt.withdraw();
      throw new LxdcdkError(lateProblem(noted));
    },
    lateChange: () => noted ?? firstDifference(before, statesOf(app)),
    refuseChanges() {
      isRefusing = true;
    },
    withdraw() {
      if (file !== undefined) rmSync(file, { force: true });
    },
  };
  Object.defineProperty(app, RECEIPT, { value: receipt, configurable: true });
  return receipt;
}

type States = ReadonlyMap<IConstruct, number>;

/**
 * The methods of `construct.node` tell nobody of a change, so the tree is compared. Dependencies and metadata can only
 * be added, which makes a count enough. A plain construct with neither has no effect on the manifest.
 */
function statesOf(app: IConstruct): States {
  const states = new Map<IConstruct, number>();
  for (const construct of app.node.findAll()) {
    const { metadata, dependencies } = construct.node;
    const entries = metadata.filter(({ type }) => type === METADATA.aspect || type === METADATA.error);
    const count = entries.length + dependencies.length;
    if (count > 0 || isSynthesizable(construct)) states.set(construct, count);
  }
  return states;
}

function firstDifference(before: States, after: States): LateChange | undefined {
  const changed = [...before.keys(), ...after.keys()].find((it) => before.get(it) !== after.get(it));
  if (!changed) return undefined;
  const what = after.has(changed) ? "A dependency, aspect, error or construct was added here" : "This was removed";
  return { path: changed.node.path || undefined, source: sourceOf(changed), what };
}
