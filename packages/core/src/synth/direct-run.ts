import { writeSync } from "node:fs";
import { LxdcdkError, lateProblem, type Receipt } from "../manifest/index.js";

/** The last synthesis that wrote each manifest. */
const receipts = new Map<string, Receipt>();

/**
 * Fails a program that is run with `node` or `tsx`, and removes its manifest, if its app has changed since `synth()`.
 * Otherwise `--app` would deploy half an app.
 */
export function watchDirectRun(file: string, receipt: Receipt): void {
  if (isTest()) return;
  if (receipts.size === 0) process.on("exit", checkAtExit);
  receipts.set(file, receipt);
}

/** A test may change an app after `synth()`. */
function isTest(): boolean {
  const isTool = /[\\/]node_modules[\\/]/.test(process.argv[1] ?? "");
  return (
    isTool || process.env.NODE_TEST_CONTEXT !== undefined || /node:internal\/test_runner/.test(new Error().stack ?? "")
  );
}

function checkAtExit(code: number): void {
  for (const receipt of receipts.values()) {
    const late = receipt.lateChange();
    if (!late) continue;
    receipt.withdraw();
    writeSync(2, `${new LxdcdkError(lateProblem(late)).message}\n`);
    process.exitCode = code || 1;
  }
}
