import { AsyncResource, createHook, executionAsyncResource } from "node:async_hooks";

/** What is read of a timer, handle or request of Node's. */
interface NodeResource {
  readonly fd?: number;
  readonly _destroyed?: boolean;
  /** Only an asynchronous job of `node:crypto` has this. */
  readonly ondone?: unknown;
  hasRef?(): boolean | undefined;
}

/** The types of async resource that end with their one callback. */
const REQUEST = /^(FSREQ|FILEHANDLECLOSEREQ|GET\w+REQWRAP|QUERYWRAP)|REQUEST$/;

const NOUNS: readonly (readonly [RegExp, string])[] = [
  [/^(Timeout|Immediate)$/, "a timer"],
  [/^PROCESSWRAP$/, "a child process"],
  [/SERVERWRAP$/, "a server"],
  [/^(TCP|PIPE|UDP)WRAP$/, "a connection"],
  [/^(WORKER|MESSAGEPORT)$/, "a worker"],
  [/^(FSEVENTWRAP|STATWATCHER)$/, "a file watcher"],
];

/** Tells the app's callbacks, timers and handles from those of the engine, which lists the server meanwhile. */
export class Activity {
  readonly #owned = new WeakSet<object>();
  readonly #open = new Map<NodeResource, string>();

  readonly #hook = createHook({
    init: (_id, type, _trigger, resource) => {
      if (!this.isRunning()) return;
      this.#owned.add(resource);
      if ("hasRef" in resource || REQUEST.test(type)) this.#open.set(resource, type);
    },
    after: () => {
      const resource: NodeResource = executionAsyncResource();
      if (!resource.hasRef || resource._destroyed) this.#open.delete(resource);
    },
  });

  /** Counts `load`, and all that follows from it, as the app's. */
  start<Result>(load: () => Result): Result {
    const root = new AsyncResource("lxdcdk.app");
    this.#owned.add(root);
    this.#hook.enable();
    return root.runInAsyncScope(load);
  }

  stop(): void {
    this.#hook.disable();
  }

  /** Whether the current callback is the app's. */
  isRunning(): boolean {
    return this.#owned.has(executionAsyncResource());
  }

  /** What would keep the app's process alive if it had its own, as "a timer" and the like. */
  pending(): string[] {
    const types = [...this.#open].flatMap(([resource, type]) => (keepsAlive(resource, type) ? type : []));
    return [...new Set(types.map((type) => NOUNS.find(([pattern]) => pattern.test(type))?.[1] ?? "a request"))];
  }

  /** Whether a timer is still to fire, with or without `unref()`. */
  hasTimer(): boolean {
    return [...this.#open].some(([resource, type]) => type === "Timeout" && !resource._destroyed);
  }
}

function keepsAlive(resource: NodeResource, type: string): boolean {
  if (!resource.hasRef) return !type.endsWith("REQUEST") || resource.ondone !== undefined;
  if (resource._destroyed || !resource.hasRef()) return false;
  // Node opens the standard streams on first use, and never closes them.
  return ![0, 1, 2].includes(resource.fd ?? -1);
}
