import type { Fault, Hook } from "../support/proxy.js";
import type { Dice } from "./dice.js";

/** A refusal, since reads that are merely cut would be tried again for seconds. */
const UNREACHABLE: Fault = { reply: { status: 500, body: { type: "error", error: "cut off", error_code: 500 } } };

/** Takes a deploy's connection away for good, during or after one of its writes. */
export class Cut {
  hasHappened = false;
  readonly fault: Fault;
  #writesLeft: number;

  constructor(dice: Dice, changes: number) {
    this.#writesLeft = dice.below(2 * changes + 1);
    this.fault = dice.chance(40) ? { cut: "during", afterMs: dice.pick([0, 3, 10, 30, 100]) } : { cut: "after" };
  }

  readonly hook: Hook = ({ isWrite }) => {
    if (this.hasHappened) return UNREACHABLE;
    this.hasHappened = isWrite && this.#writesLeft-- === 0;
    return this.hasHappened ? this.fault : undefined;
  };
}
