import { afterAll, beforeAll, it } from "vitest";
import type { Tally } from "./promises/applier.js";
import { IMAGES } from "./promises/blueprint.js";
import { Sequence } from "./promises/sequence.js";
import { restore, type Survey, survey } from "./promises/survey.js";
import { startProxy } from "./support/proxy.js";
import { sideBySide } from "./support/servers.js";
import { wholeNumber } from "./support/settings.js";

// For a long run: PROMISES_SEED=1000 PROMISES_RUNS=150 npm run test:promises
const FIRST_SEED = wholeNumber("PROMISES_SEED", 1);
const RUNS = wholeNumber("PROMISES_RUNS", 2);

sideBySide.describeServers("the five promises", (server) => {
  const tally: Tally = {
    sequences: 0,
    steps: 0,
    refused: 0,
    cut: 0,
    saved: 0,
    raced: 0,
    turns: 0,
    meddled: 0,
    blind: 0,
    changes: 0,
  };
  let furniture: Survey;

  beforeAll(async () => {
    const { target } = await server.api("GET", `/1.0/images/aliases/${IMAGES[0]}`);
    await server.api("POST", "/1.0/images/aliases", { name: IMAGES[1], target });
    furniture = await survey(server);
  });
  afterAll(() => console.info(`${server.flavor}: ${JSON.stringify(tally)}`));

  const seeds = Array.from({ length: RUNS }, (_, index) => FIRST_SEED + index);
  it.each(seeds)("hold through the random edits and changes by hand of seed %i", async (seed) => {
    await restore(server, furniture);
    const proxy = await startProxy(server.sandbox);
    proxy.hooksLeases = true;
    const sequence = new Sequence(server, proxy, furniture, tally, seed);
    await sequence
      .run()
      .finally(() => proxy.close())
      .catch((error: unknown) => {
        const again = `LXDCDK_TEST_SERVER=${server.flavor} PROMISES_SEED=${seed} PROMISES_RUNS=1 npm run test:promises`;
        console.error(
          [`Seed ${seed} failed. To repeat it: ${again}`, ...sequence.history.log, String(error)].join("\n"),
        );
        throw error;
      });
  });
});
