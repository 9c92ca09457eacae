/** Lets work that shares a key take turns, in the order in which it asked. */
export class Locks<Key> {
  readonly #last = new Map<Key, Promise<unknown>>();

  /** All keys are queued for in one moment, so two holders never wait for each other. */
  hold<Result>(keys: readonly Key[], work: () => Promise<Result>): Promise<Result> {
    const result = Promise.allSettled(keys.map((key) => this.#last.get(key))).then(work);
    for (const key of keys) this.#last.set(key, result);
    return result;
  }
}
