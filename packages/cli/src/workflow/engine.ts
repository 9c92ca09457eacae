import type { Engine } from "@lxdcdk/lxd";
import type { GlobalOptions } from "../options.js";
import { readSettings } from "../settings.js";

/** The engine is imported here and not above, so that help and commands that need no server start without it. */
export async function withEngine<Result>(
  { remote }: GlobalOptions,
  work: (engine: Engine) => Promise<Result>,
): Promise<Result> {
  const { Engine } = await import("@lxdcdk/lxd");
  const engine = new Engine({ remote: remote ?? readSettings().remote });
  try {
    return await work(engine);
  } finally {
    await engine.close();
  }
}
