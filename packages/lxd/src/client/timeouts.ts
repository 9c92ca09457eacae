import { LxdcdkError } from "@lxdcdk/core/manifest";

/** For how many seconds a server may be silent. */
export interface Timeouts {
  readonly read: number;
  /** Longer, since a server makes pools and updates profiles before it answers. */
  readonly write: number;
}

const DAY = 86_400;

export function timeoutsFrom(env: NodeJS.ProcessEnv): Timeouts {
  const text = env.LXDCDK_TIMEOUT;
  if (!text) return { read: 30, write: 300 };
  const seconds = Number(text);
  if (seconds > 0 && seconds <= DAY) return { read: seconds, write: seconds };
  throw new LxdcdkError({
    message: `LXDCDK_TIMEOUT is "${text}".`,
    mend: `Set it to a number of seconds above 0 and up to ${DAY}.`,
  });
}
