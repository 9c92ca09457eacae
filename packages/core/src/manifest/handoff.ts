import { LxdcdkError, type Problem } from "./problem.js";
import type { Manifest } from "./schema.js";

/** The manifest of an app, with what is known only on the machine that synthesized it. */
export interface Synthesis {
  readonly manifest: Manifest;
  readonly warnings: Problem[];
  /** What lxdcdk's table of keys finds wrong. Some are among `warnings` too. Absent from an older copy of lxdcdk. */
  readonly keyWarnings?: readonly Problem[];
  /** The context keys that the app has asked for. Absent: that is not known. */
  readonly contextKeys?: ReadonlySet<string>;
  /** The file that holds each asset, by its SHA-256. */
  readonly assets: ReadonlyMap<string, string>;
  /** The line of the user's code that made a construct, as `main.ts:12`. */
  sourceOf(path: string): string | undefined;
  callerOf?(path: string): string | undefined;
}

/** What the command line tells the app that it loads. */
export interface SynthesisSettings {
  readonly context: Readonly<Record<string, unknown>>;
  readonly outdir?: string;
  /** Write nothing. */
  readonly inMemory?: boolean;
}

/** A change to an app after its last synthesis. */
export interface LateChange extends Pick<Problem, "path" | "source"> {
  /** Completes "… after app.synth()". Absent: `source` is the line that made the change. */
  readonly what?: string;
}

/** The record of an app's last `synth()`. A later change to the app makes that manifest invalid. */
export interface Receipt {
  /** Called by a construct that is being added or changed. */
  note(change: () => LateChange): void;
  lateChange(): LateChange | undefined;
  /** Makes `note` throw, for when the manifest is in use already. */
  refuseChanges(): void;
  /** Removes the manifest that was written. */
  withdraw(): void;
}

export const RECEIPT: unique symbol = Symbol.for("lxdcdk.receipt");

/** The receipt of an app that has been synthesized. */
export function receiptOf(app: object): Receipt | undefined {
  return (app as { [RECEIPT]?: Receipt })[RECEIPT];
}

export function lateProblem({ what = "This comes", ...place }: LateChange): Problem {
  return {
    ...place,
    message: `${what} after app.synth(), so the manifest does not show it.`,
    mend: "Move `app.synth();` to the end, and `await` every async function before it.",
  };
}

interface Handoff {
  settings: SynthesisSettings;
  /** The last synthesis of each app. */
  readonly results: Map<object, Synthesis>;
  /** The first late construct or override of each app. Copies of lxdcdk that have no receipts rely on this. */
  readonly latecomers: Map<object, LateChange>;
}

// The app may have loaded another copy of lxdcdk than the command line did, so they share state on the global object.
const HANDOFF = Symbol.for("lxdcdk.handoff");
const shared = globalThis as { [HANDOFF]?: Handoff | undefined };

/** Present while an app is being loaded by `captureSynthesis`. */
export function currentHandoff(): Handoff | undefined {
  return shared[HANDOFF];
}

/** Runs `load`, and returns what `app.synth()` produced meanwhile. If that fails, no manifest of this run is left. */
export async function captureSynthesis(
  settings: SynthesisSettings,
  load: () => Promise<unknown>,
): Promise<Synthesis & { readonly receipt?: Receipt }> {
  const handoff: Handoff = { settings, results: new Map(), latecomers: new Map() };
  const withdraw = (): void => {
    for (const app of handoff.results.keys()) receiptOf(app)?.withdraw();
  };
  const outer = shared[HANDOFF];
  shared[HANDOFF] = handoff;
  process.on("exit", withdraw);
  try {
    await load();
    return resultOf(handoff);
  } catch (error) {
    withdraw();
    // An app that has failed in one callback may still reach `synth()` in another.
    handoff.settings = { ...settings, inMemory: true };
    throw error;
  } finally {
    process.off("exit", withdraw);
    shared[HANDOFF] = outer;
  }
}

function resultOf({ results, latecomers }: Handoff): Synthesis & { readonly receipt?: Receipt } {
  const [result] = results;
  if (!result) {
    throw new LxdcdkError({ message: "The app never called synth().", mend: "End it with `app.synth();`." });
  }
  if (results.size > 1) {
    throw new LxdcdkError({
      message: `The program synthesized ${results.size} apps, but lxdcdk works on one at a time.`,
      mend: "Put all the stacks in one App.",
    });
  }
  const [app, synthesis] = result;
  const receipt = receiptOf(app);
  // A construct that is missing from the manifest would be deleted from the server, so a late change is an error.
  const late = latecomers.get(app) ?? receipt?.lateChange();
  if (late) throw new LxdcdkError(lateProblem(late));
  return { ...synthesis, receipt };
}
