import { printTable, ratio, Samples, seconds } from "./figures.js";
import type { Settings } from "./servers.js";

/** 10,000 resources, against as many objects in cdk8s. Both apps are JavaScript, and write their output. */
export async function synthesis({ workshop, runs }: Settings): Promise<void> {
  const tools = ["cdk8s", "lxdcdk"];
  const samples = new Samples();
  for (let run = 0; run < runs; run++) {
    for (const tool of tools) {
      const timed = await workshop.time([process.execPath, `objects-${tool}.js`], { COUNT: "10000" });
      samples.add(tool, timed.seconds);
      samples.add(`${tool} memory`, Number(timed.stdout) / 1024);
    }
  }
  const rows = tools.map((tool) => [
    ...[tool, seconds(samples.median(tool)), ratio(samples.median(tool), samples.median("cdk8s"))],
    `${Math.round(samples.median(`${tool} memory`))} MB`,
  ]);
  printTable(["Synthesis of 10,000", "Time", "Ratio", "Peak memory"], rows);
}

/** Synthesis and planning, from 1,000 to 10,000 resources. */
export async function scaling({ workshop, runs }: Settings): Promise<void> {
  const rows = [];
  for (const [shape, fan] of Object.entries({ "One chain": "1", Diamonds: "3" })) {
    const samples = new Samples();
    for (let run = 0; run < runs; run++) {
      for (const count of ["1000", "10000"]) {
        const { stdout } = await workshop.time([process.execPath, "scaling.js"], { COUNT: count, FAN: fan });
        samples.add(count, Number(stdout) / 1000);
      }
    }
    const [small, large] = [samples.median("1000"), samples.median("10000")];
    rows.push([shape, seconds(small), seconds(large), ratio(large, small)]);
  }
  printTable(["Synthesis and planning", "1,000", "10,000", "Ratio"], rows);
}
