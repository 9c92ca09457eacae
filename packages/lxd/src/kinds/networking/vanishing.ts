import { ServerError } from "../../client/index.js";
import type { Kind } from "../kind.js";

const ATTEMPTS = 4;

// To bring a bridge up or down, Incus looks at every interface of the host, and gives up if one goes meanwhile:
// as one does whenever any instance stops. It has then changed nothing.
const VANISHED = /bridge children interfaces.*does not exist/s;

/** Has a kind send its requests again when they fail for that reason. */
export function outlastingVanishedInterfaces(kind: Kind): Kind {
  return Object.assign(kind, { post: again(kind.post), write: again(kind.write), remove: again(kind.remove) });
}

function again<Args extends unknown[]>(send: (...args: Args) => Promise<void>): typeof send {
  return async (...args) => {
    for (let attempt = 1; ; attempt++) {
      try {
        return await send(...args);
      } catch (error) {
        if (attempt === ATTEMPTS || !(error instanceof ServerError && VANISHED.test(error.reason))) throw error;
      }
    }
  };
}
