import { LxdcdkError, type Problem } from "./problem.js";
import type { Manifest } from "./schema.js";

/** The manifest of an app, with what is known only on the machine that synthesized it. */
export interface Synthesis {
  readonly manifest: Manifest;
  readonly warnings: Problem[];
  /** The file that holds each asset, by its SHA-256. */
  readonly assets: ReadonlyMap<string, string>;
  /** The line of the user's code that made a construct, as `main.ts:12`. */
  sourceOf(path: string): string | undefined;
}

/** What the command line tells the app that it loads. */
export interface SynthesisSettings {
  readonly context: Record<string, string>;
  readonly outdir?: string;
  /** Write nothing. */
  readonly inMemory?: boolean;
}

interface Handoff {
  readonly settings: SynthesisSettings;
  /** The last synthesis of each app. */
  readonly results: Map<object, Synthesis>;
  /** For each app, the first change that came after its last synthesis. */
  readonly latecomers: Map<object, Pick<Problem, "path" | "source">>;
}

// The app may have loaded another copy of lxdcdk than the command line did, so the two meet on the global object.
const HANDOFF = Symbol.for("lxdcdk.handoff");
const shared = globalThis as { [HANDOFF]?: Handoff | undefined };

/** Present while an app is being loaded by `captureSynthesis`. */
export function currentHandoff(): Handoff | undefined {
  return shared[HANDOFF];
}

/** Runs `load`, and returns what `app.synth()` produced meanwhile. */
export async function captureSynthesis(settings: SynthesisSettings, load: () => Promise<unknown>): Promise<Synthesis> {
  const results = new Map<object, Synthesis>();
  const latecomers: Handoff["latecomers"] = new Map();
  const outer = shared[HANDOFF];
  shared[HANDOFF] = { settings, results, latecomers };
  try {
    await load();
  } finally {
    shared[HANDOFF] = outer;
  }
  const [synthesis] = results.values();
  if (!synthesis) {
    throw new LxdcdkError({ message: "The app never called synth().", mend: "End it with `app.synth();`." });
  }
  if (results.size > 1) {
    throw new LxdcdkError({
      message: `The program synthesized ${results.size} apps, but lxdcdk works on one at a time.`,
      mend: "Put all the stacks in one App.",
    });
  }
  // What the manifest lacks would be deleted from the server, so this cannot pass in silence.
  const [late] = latecomers.values();
  if (late) {
    const message = "This comes after app.synth(), so it is not in the manifest.";
    throw new LxdcdkError({ ...late, message, mend: "Move `app.synth();` to the end." });
  }
  return synthesis;
}
