/** The server's time in milliseconds, from the `Date` of its replies, so that this machine's own clock may be wrong. */
export class ServerClock {
  #lastOffset = performance.timeOrigin;
  #largestOffset: number | undefined;

  adjust(date: string | undefined): void {
    const offset = Date.parse(date ?? "") - performance.now();
    if (Number.isNaN(offset)) return;
    this.#lastOffset = offset;
    this.#largestOffset = Math.max(offset, this.#largestOffset ?? offset);
  }

  /** A time that the server has reached for certain. It lags if the last reply was read late. */
  get atLeast(): number {
    return performance.now() + this.#lastOffset;
  }

  /** The best estimate, which is usually within a second. */
  get now(): number {
    return performance.now() + (this.#largestOffset ?? this.#lastOffset);
  }
}
